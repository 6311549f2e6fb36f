"""The search that learns: one model of the scores chooses each next run, and the leader."""
