"""Benchmarks. Run one from the checkout with ``python -m benchmarks.NAME``."""
