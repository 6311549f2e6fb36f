# DQN on CartPole from its state, from one picture and from the last four. Needs the extra pixels.
agent: dqn
env: CartPole-v1
steps: 50000
seeds: 5
params:
  net_arch: [64, 64]
  learning_rate: 5e-4
  batch_size: 32
  learning_starts: 1000
  train_freq: 2
  target_update_interval: 250
  n_steps: 3
  double: true
  exploration_fraction: 0.2
evaluation: {count: 10}
configs:
  - {label: state}
  - {label: one picture, observation: pixels, image_size: 64}  # shows no velocity
  - {label: four pictures, observation: pixels, image_size: 64, frame_stack: 4}
