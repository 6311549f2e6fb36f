# Needs Stable-Baselines3: pip install stable-baselines3
function: sb3_ppo.py:train
env: CartPole-v1
steps: 20480
seeds: 5
params:
  n_steps: 512
  policy_kwargs: {net_arch: [64, 64]}
grid:
  learning_rate: [1e-4, 1e-3]
