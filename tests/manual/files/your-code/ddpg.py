"""Has the arguments and the TensorBoard log of a CleanRL script."""

import tyro
from tensorboard.summary import Writer


def main(env_id: str, seed: int, learning_rate: float):
    writer = Writer("runs")
    writer.add_scalar("charts/episodic_return", seed + learning_rate, step=200)
    writer.close()


tyro.cli(main)
