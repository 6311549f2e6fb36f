# Plain, double and dueling DQN with uniform and prioritized replay, on CartPole, Acrobot and MountainCar: 120 runs.
agent: dqn
env: [CartPole-v1, Acrobot-v1, MountainCar-v0]
steps: 50000
seeds: 5
params:
  net_arch: [64, 64]
grid:
  double: [false, true]
  dueling: [false, true]
  replay: [uniform, prioritized]

# After RL Baselines3 Zoo's settings for each environment, with smaller networks.
overrides:
  - when: {env: CartPole-v1}
    params:
      learning_rate: 2.3e-3
      batch_size: 64
      learning_starts: 1000
      target_update_interval: 10
      train_freq: 256
      gradient_steps: 128
      exploration_fraction: 0.16
      exploration_final_eps: 0.04
  - when: {env: Acrobot-v1}
    steps: 100000
    params:
      learning_rate: 6.3e-4
      batch_size: 128
      buffer_size: 50000
      target_update_interval: 250
      gradient_steps: 2
      exploration_fraction: 0.12
      exploration_final_eps: 0.1
  - when: {env: MountainCar-v0}
    steps: 120000
    params:
      learning_rate: 4e-3
      batch_size: 128
      buffer_size: 10000
      learning_starts: 1000
      gamma: 0.98
      n_steps: 5  # carries the goal's reward back faster, which networks this small need
      target_update_interval: 600
      train_freq: 16
      gradient_steps: 8
      exploration_fraction: 0.2
      exploration_final_eps: 0.07

score:
  normalize:  # from a policy that has learned nothing to a good one
    CartPole-v1: [20, 500]
    Acrobot-v1: [-500, -75]
    MountainCar-v0: [-200, -100]
