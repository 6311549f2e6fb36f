"""Searches replayed on recorded learning curves. `benchmarks/regret.py` is the command."""
