# The DDPG study on at least five seeds, and with replay buffers small enough to fill.
extends: ddpg-study
seeds: 5  # the stability group keeps its 25

groups:
  buffer_size:  # in place of the study's buffers, which all exceed a run and so train alike
    grid:
      buffer_size: [1e3, 1e4, 1e5, 1e6]
    include: []
