# SAC beside a variant whose critics have LayerNorm. Each agent's ten runs train as one stack.
env: Pendulum-v1
steps: 6000
seeds: 5
params:
  net_arch: [64, 64]
  batch_size: 64
grid:
  agent: [sac, layer_norm_sac.py:LayerNormSAC]
  learning_rate: [1e-3, 3e-3]
resources:
  stack: 10
