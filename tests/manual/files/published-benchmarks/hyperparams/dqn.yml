LunarLander-v3:
  n_timesteps: !!float 1e5
  policy: MlpPolicy
  learning_starts: 0
  policy_kwargs: "dict(net_arch=[8])"
MountainCar-v0:
  n_timesteps: !!float 1.2e5
  policy: MlpPolicy
  learning_starts: 1000
  policy_kwargs: "dict(net_arch=[8])"
