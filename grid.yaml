function: train.py:train
settle: {seeds: 1e9}