"""Each algorithm in plain torch, written for one run: its definition, the oracle, and what users extend."""
