# The values in dqn.yml, td3.yml and sac.yml of RL Baselines3 Zoo 2.9.2, by Antonin Raffin and its contributors.
dqn:
  LunarLander-v3:
    n_timesteps: 100000.0
    policy: MlpPolicy
    learning_rate: 0.00063
    batch_size: 128
    buffer_size: 50000
    learning_starts: 0
    gamma: 0.99
    target_update_interval: 250
    train_freq: 4
    gradient_steps: -1
    exploration_fraction: 0.12
    exploration_final_eps: 0.1
    policy_kwargs: dict(net_arch=[256, 256])
  MountainCar-v0:
    n_timesteps: 120000.0
    policy: MlpPolicy
    learning_rate: 0.004
    batch_size: 128
    buffer_size: 10000
    learning_starts: 1000
    gamma: 0.98
    target_update_interval: 600
    train_freq: 16
    gradient_steps: 8
    exploration_fraction: 0.2
    exploration_final_eps: 0.07
    policy_kwargs: dict(net_arch=[256, 256])
td3:
  Pendulum-v1:
    n_timesteps: 20000
    policy: MlpPolicy
    gamma: 0.98
    buffer_size: 200000
    learning_starts: 10000
    noise_type: normal
    noise_std: 0.1
    gradient_steps: 1
    train_freq: 1
    learning_rate: 0.001
    policy_kwargs: dict(net_arch=[400, 300])
  LunarLanderContinuous-v3:
    n_timesteps: 300000.0
    policy: MlpPolicy
    gamma: 0.98
    buffer_size: 200000
    learning_starts: 10000
    noise_type: normal
    noise_std: 0.1
    gradient_steps: 1
    train_freq: 1
    learning_rate: 0.001
    policy_kwargs: dict(net_arch=[400, 300])
sac:
  Pendulum-v1:
    n_timesteps: 20000
    policy: MlpPolicy
    learning_rate: 0.001
  LunarLanderContinuous-v3:
    n_timesteps: 500000.0
    policy: MlpPolicy
    batch_size: 256
    learning_rate: lin_7.3e-4
    buffer_size: 1000000
    ent_coef: auto
    gamma: 0.99
    tau: 0.01
    train_freq: 1
    gradient_steps: 1
    learning_starts: 10000
    policy_kwargs: dict(net_arch=[400, 300])
