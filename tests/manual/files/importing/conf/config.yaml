lr: 1
hydra:
  sweeper:
    params:
      lr: 0.1,0.5
