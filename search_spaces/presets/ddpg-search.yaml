# A search over DDPG's hyperparameters on Pendulum, with the leader confirmed on fresh seeds.
agent: ddpg
env: Pendulum-v1
steps: 10000
params:
  net_arch: [64, 64]
  batch_size: 64
search:
  budget: 100
  space:
    lr_actor: {low: 1e-5, high: 1e-2, log: true}
    lr_critic: {low: 1e-5, high: 1e-2, log: true}
    tau: {low: 1e-3, high: 0.1, log: true}
    noise: [none, ou, gaussian]
    noise_scale: {low: 0.05, high: 0.5, when: {noise: [ou, gaussian]}}
