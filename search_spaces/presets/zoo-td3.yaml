# TD3 with RL Zoo's settings on Pendulum and LunarLander, to set beside its published returns. Needs the extra box2d.
# The settings are what `sweep import` makes of td3.yml in RL Baselines3 Zoo 2.9.
agent: td3
env: [Pendulum-v1, LunarLanderContinuous-v3]
steps: 20000
seeds: 5
params:
  noise: gaussian
  noise_scale: 0.1
  gamma: 0.98
  buffer_size: 200000
  learning_starts: 10000
  gradient_steps: 1
  train_freq: 1
  learning_rate: 1e-3
  net_arch: [400, 300]
overrides:
  - when: {env: LunarLanderContinuous-v3}
    steps: 300000
evaluation: {count: 1, episodes: 200}  # the Zoo reports the greedy return of the final policy
