command: python cross_entropy.py --env-id {env} --seed {seed} --total-steps {steps} {args}
score:
  from: stdout
  pattern: step=(?P<step>\d+) mean_return=(?P<value>\S+)
env: CartPole-v1
steps: 3e4
seeds: 5
grid:
  population: [8, 32]
  keep-exploring: [false, true]
