# DDPG, TD3, SAC and PPO on Pendulum and MountainCarContinuous, given the same steps, in one comparison: 40 runs.
env: [Pendulum-v1, MountainCarContinuous-v0]
steps: 60000
seeds: 5
params:
  net_arch: [64, 64]
  batch_size: 64
  learning_rate: 1e-3
configs:
  - {label: DDPG, agent: ddpg}
  - {label: TD3, agent: td3}
  - {label: SAC, agent: sac}
  - {label: PPO, agent: ppo, n_steps: 1024, lr_schedule: linear, norm_obs: true, norm_reward: true}

# Only a long push in one direction finds MountainCar's goal, so the off-policy agents get correlated noise there.
# PPO has none, and on some seeds learns to stand still.
overrides:
  - when: {env: Pendulum-v1, agent: ppo}
    params: {gamma: 0.9}
  - when: {env: MountainCarContinuous-v0, agent: ddpg}
    params: &correlated {noise: ou, noise_scale: 0.5, ou_dt: 0.1}
  - when: {env: MountainCarContinuous-v0, agent: td3}
    params: *correlated
  - when: {env: MountainCarContinuous-v0, agent: sac}
    params: *correlated

score:
  normalize:  # from a policy that has learned nothing to a good one
    Pendulum-v1: [-1200, -150]
    MountainCarContinuous-v0: [0, 95]
