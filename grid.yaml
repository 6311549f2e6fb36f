command: python t.py --repeats={seeds}
seeds: 1
params: {seeds: 3}
score: {from: jsonl, path: log.jsonl}