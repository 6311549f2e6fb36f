# DQN with RL Zoo's settings on LunarLander and MountainCar, to set beside its published returns. Needs the extra box2d.
# The settings are what `sweep import` makes of dqn.yml in RL Baselines3 Zoo 2.9.
agent: dqn
env: [LunarLander-v3, MountainCar-v0]
steps: 100000
seeds: 5
params:
  batch_size: 128
  net_arch: [256, 256]
overrides:
  - when: {env: LunarLander-v3}
    params:
      learning_rate: 6.3e-4
      buffer_size: 50000
      learning_starts: 0
      gamma: 0.99
      target_update_interval: 250
      train_freq: 4
      gradient_steps: -1
      exploration_fraction: 0.12
      exploration_final_eps: 0.1
  - when: {env: MountainCar-v0}
    steps: 120000
    params:
      learning_rate: 4e-3
      buffer_size: 10000
      learning_starts: 1000
      gamma: 0.98
      target_update_interval: 600
      train_freq: 16
      gradient_steps: 8
      exploration_fraction: 0.2
      exploration_final_eps: 0.07
evaluation: {count: 1, episodes: 100}  # the Zoo reports the greedy return of the final policy
