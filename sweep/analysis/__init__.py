"""Scores, summaries and comparisons, as pure functions."""
