# DQN on LunarLander: plain, frame-stacked, prioritized, double and dueling. Needs the extra box2d.
agent: dqn
env: LunarLander-v3
steps: 200000
seeds: 5
params:
  net_arch: [128, 128]
  learning_rate: 6e-4
  batch_size: 64
  buffer_size: 1e5
  learning_starts: 1000
  train_freq: 2
  target_update_interval: 500
  exploration_fraction: 0.15
  exploration_final_eps: 0.05
configs:
  - {label: plain}
  - {label: frame-stacked, frame_stack: 4}
  - {label: prioritized, replay: prioritized}
  - {label: double, double: true}
  - {label: dueling, dueling: true}
