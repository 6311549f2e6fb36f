"""The cross-entropy method with a linear policy: an ordinary script that knows nothing of sweeps.

Sweep it with: sweep run examples/cross_entropy.yaml
"""

import argparse

import gymnasium as gym
import numpy as np


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env-id", default="CartPole-v1")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--total-steps", type=int, default=20_000)
    parser.add_argument("--population", type=int, default=20, help="policies tried in a generation")
    parser.add_argument("--elite", type=float, default=0.2, help="the share of them that shapes the next")
    parser.add_argument("--keep-exploring", action="store_true", help="never let the spread fall to nothing")
    return parser.parse_args()


def play(env, weights):
    """One episode's return and length."""
    observation, _ = env.reset()
    total, length, over = 0.0, 0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(int(np.argmax(weights @ observation)))
        total, length, over = total + reward, length + 1, terminated or truncated
    return total, length


def main():
    args = parse_args()
    rng = np.random.default_rng(args.seed)
    env = gym.make(args.env_id)
    env.reset(seed=args.seed)
    shape = (env.action_space.n, *env.observation_space.shape)
    mean, spread, step = np.zeros(shape), np.ones(shape), 0
    while step < args.total_steps:
        policies = rng.normal(mean, spread, (args.population, *shape))
        returns, lengths = zip(*(play(env, weights) for weights in policies), strict=True)
        elite = policies[np.argsort(returns)[-max(2, round(args.elite * args.population)) :]]
        mean, spread = elite.mean(axis=0), elite.std(axis=0) + 0.1 * args.keep_exploring
        step += sum(lengths)
        print(f"step={step} mean_return={np.mean(returns):.1f}")


if __name__ == "__main__":
    main()
