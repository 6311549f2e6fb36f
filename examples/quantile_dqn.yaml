# A whole algorithm in one file, with one of its own hyperparameters swept.
agent: quantile_dqn.py:QuantileDQN
env: CartPole-v1
steps: 30000
seeds: 3
params:
  learning_rate: 2e-3
  batch_size: 64
  n_steps: 3
  target_update_interval: 250
grid:
  kappa: [1.0, 10.0]
resources:
  stack: 6
