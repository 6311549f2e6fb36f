Pendulum-v1:
  n_timesteps: 20000
  policy: MlpPolicy
  learning_rate: !!float 1e-3
