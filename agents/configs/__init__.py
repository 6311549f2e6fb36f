"""Each agent's hyperparameters. Defaults are part of every stored key and can never change."""
