import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--rng", type=int, required=True)
parser.add_argument("--out", type=Path, required=True)
arguments = parser.parse_args()
(arguments.out / "scores.jsonl").write_text(json.dumps({"step": 1, "return": arguments.rng}) + "\n")
