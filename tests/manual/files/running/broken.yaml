# Its runs never finish, so there is something to stop.
command: "false {seed}"
score: {from: jsonl}
seeds: 2
