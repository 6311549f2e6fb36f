"""Prints as a CleanRL script does."""

import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, required=True)
print(f"global_step=200, episodic_return=[{parser.parse_args().seed}.5]")
