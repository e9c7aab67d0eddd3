"""Kernels for the methods' rules."""
