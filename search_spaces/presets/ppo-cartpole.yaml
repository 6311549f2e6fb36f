# Which of PPO's settings matter on CartPole, one change at a time, scored by how soon it learns: 55 runs.
agent: ppo
env: CartPole-v1
steps: 50000
seeds: 5
params:  # RL Baselines3 Zoo's
  n_envs: 8
  n_steps: 32
  batch_size: 256
  n_epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: 1e-3
  lr_schedule: linear
  clip_range: 0.2
  clip_range_schedule: linear
vary:
  learning_rate: [1e-4, 1e-2]
  clip_range: [0.05, 0.5]
  n_epochs: [1, 5]
  n_steps: [256]
  gae_lambda: [1.0]
  ent_coef: [0.05]
  normalize_advantage: [false]
score:
  window: 1  # the area under the curve: nearly every configuration ends at 500
