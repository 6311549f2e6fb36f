"""Stable-Baselines3's PPO as a sweep's function. Run it with: sweep run examples/sb3_ppo.yaml"""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

EVALUATIONS = 10


def train(run):
    env = make_vec_env(run.env, seed=run.seed)
    evaluation_env = make_vec_env(run.env, seed=run.seed + 1_000_000)
    checkpoint = run.dir / "model.zip"
    if checkpoint.exists():  # an earlier attempt was interrupted, or a race had paused it
        model = PPO.load(checkpoint, env, device=run.device)
    else:
        model = PPO("MlpPolicy", env, seed=run.seed, device=run.device, **run.params)

    while True:
        if model.num_timesteps < run.steps:
            model.learn(run.steps // EVALUATIONS, reset_num_timesteps=False)
            # Renamed into place, so that an interruption never leaves half a checkpoint.
            model.save(run.dir / "unfinished.zip")
            (run.dir / "unfinished.zip").replace(checkpoint)
        mean, deviation = evaluate_policy(model, evaluation_env, n_eval_episodes=5)
        run.report(model.num_timesteps, mean, deviation=deviation)
        if model.num_timesteps >= run.steps:
            return
