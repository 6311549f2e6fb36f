"""Searches and races: results in, runs wanted out, with no I/O."""
