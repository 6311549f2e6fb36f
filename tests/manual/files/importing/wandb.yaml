program: train.py
method: grid
metric: {name: score, goal: maximize}
parameters:
  lr: {values: [0.1, 0.5]}
  task: {values: [maze, cliff]}
