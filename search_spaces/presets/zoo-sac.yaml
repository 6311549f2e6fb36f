# SAC with RL Zoo's settings on Pendulum and LunarLander, to set beside its published returns. Needs the extra box2d.
# The settings are what `sweep import` makes of sac.yml in RL Baselines3 Zoo 2.9.
agent: sac
env: [Pendulum-v1, LunarLanderContinuous-v3]
steps: 20000
seeds: 5
overrides:
  - when: {env: Pendulum-v1}
    params:
      learning_rate: 1e-3
  - when: {env: LunarLanderContinuous-v3}
    steps: 500000
    params:
      batch_size: 256
      learning_rate: 7.3e-4
      lr_schedule: linear
      buffer_size: 1000000
      ent_coef: auto
      gamma: 0.99
      tau: 0.01
      train_freq: 1
      gradient_steps: 1
      learning_starts: 10000
      net_arch: [400, 300]
evaluation: {count: 1, episodes: 200}  # the Zoo reports the greedy return of the final policy
