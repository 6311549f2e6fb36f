# DDPG on Pendulum, a few hyperparameters at a time: 49 configurations in nine groups, 145 runs.
agent: ddpg
env: Pendulum-v1
steps: 120000
seeds: 1
params:
  net_arch: [64, 64]
  n_envs: 4
  buffer_size: 1e5
  batch_size: 256
  gamma: 0.99
  tau: 1e-3
  lr_actor: 1e-4
  lr_critic: 1e-4
  weight_decay: 0
  noise: none
  max_grad_norm: null
  train_freq: 1

groups:
  baseline:
    params: {lr_critic: 1e-3}
    grid:
      max_grad_norm: [1.0, null]

  batch_size:
    vary:
      batch_size: [128, 384, 512, 1024, 4096]

  lr_critic:
    vary:
      lr_critic: [1e-5, 2e-5, 5e-5, 2e-4, 4e-4, 8e-4]

  lr_actor:
    vary:
      lr_actor: [1e-5, 5e-5, 7e-5, 2e-4, 4e-4]
    include:  # both rates lowered together
      - {lr_actor: 5e-5, lr_critic: 5e-5}
      - {lr_actor: 1e-5, lr_critic: 1e-5}

  weight_decay:
    params: {lr_critic: 1e-3}
    vary:
      weight_decay: [5e-4, 1e-3, 5e-3, 1e-2]

  buffer_size:
    grid:
      buffer_size: [1e6, 1e7, 1e8]
      batch_size: [256, 1024]
    include:
      - {buffer_size: 1e8, batch_size: 4096}

  clipping:
    params: {max_grad_norm: 1.0}
    grid:
      noise: [none, ou]
      lr_critic: [1e-4, 1e-3]

  update_density:
    grid:
      train_freq: [2, 5, 20]
      noise: [none, ou]
      lr_critic: [1e-4, 1e-3]

  stability:
    seeds: 25
    grid:
      noise: [none, ou]
      lr_critic: [1e-4, 1e-3]
