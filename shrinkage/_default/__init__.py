"""The default estimator: one file for each of its five steps, and `fit.py`, which runs them."""
