# The DDPG study on 20 copies of MuJoCo's Reacher. Needs the extra mujoco.
extends: ddpg-study
env: Reacher-v5
steps: 600000  # with 20 copies, as many updates as the study's 120,000 steps on 4
params:
  n_envs: 20
