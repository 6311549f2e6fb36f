# PPO with CleanRL's settings on three MuJoCo tasks, to set beside its published returns. Needs the extra mujoco.
agent: ppo
env: [HalfCheetah-v4, Hopper-v4, Walker2d-v4]
steps: 1000000
seeds: 5
params:  # those of CleanRL's ppo_continuous_action.py
  net_arch: [64, 64]
  n_steps: 2048
  batch_size: 64
  n_epochs: 10
  learning_rate: 3e-4
  lr_schedule: linear
  clip_range: 0.2
  clip_range_vf: 0.2
  vf_coef: 0.25  # CleanRL's is 0.5, but it also halves the squared error
  norm_obs: true
  norm_reward: true
evaluation: {count: 1, episodes: 10}
score:
  metric: train_return  # CleanRL reports the returns of training episodes, with exploration
