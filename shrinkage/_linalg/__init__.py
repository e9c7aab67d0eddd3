"""Samples, their decomposition, and factored matrices."""
