name: pendulum
agent: ddpg
env: Pendulum-v1
steps: 10000
seeds: 5
params: {net_arch: [64, 64], batch_size: 64}
grid:
  lr_actor: [1e-4, 1e-3]
  lr_critic: [1e-4, 1e-3]
  tau: [0.001, 0.01]
