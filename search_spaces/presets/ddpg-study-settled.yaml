# The DDPG study's questions, asked around its good settings, with seeds added until each has an answer.
agent: ddpg
env: Pendulum-v1
steps: 120000
settle: {within: 25, seeds: 20}  # a trained agent scores about -150, and an untrained one about -1500
evaluation: {count: 1, episodes: 200}  # with the usual few episodes, their start states hide a difference of 25
params:
  net_arch: [64, 64]
  n_envs: 4
  buffer_size: 1e5
  batch_size: 256
  gamma: 0.99
  tau: 1e-3
  lr_actor: 1e-4
  lr_critic: 1e-3
  weight_decay: 0
  noise: none
  max_grad_norm: null
  train_freq: 1

groups:
  batch_size:
    vary: {batch_size: [64]}
  lr_critic:
    vary: {lr_critic: [1e-4]}
  lr_actor:
    vary: {lr_actor: [4e-4]}
  weight_decay:
    vary: {weight_decay: [1e-2]}
  buffer_size:
    vary: {buffer_size: [1e4]}
  clipping:
    vary: {max_grad_norm: [1.0]}
  update_density:
    vary: {train_freq: [2]}
