# The DDPG study on at least five seeds, and with replay buffers small enough to fill.
extends: ddpg-study
seeds: 5  # the stability group keeps its 25

groups:
  buffer_size:
    include:
      - {buffer_size: 1e3}
      - {buffer_size: 1e4}
      - {buffer_size: 1e5}
      - {buffer_size: 1e8, batch_size: 4096}  # the study's own, since this list replaces it
