"""Hyperparameter sweeps for reinforcement learning."""
