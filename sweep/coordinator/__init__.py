"""The loop: ask the strategy, skip what is done, execute, record."""
