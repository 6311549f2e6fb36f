"""Optuna's view of a sweep: a study per group and environment, a trial per configuration."""
