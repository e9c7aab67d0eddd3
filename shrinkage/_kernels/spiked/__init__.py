"""Kernels for the spiked model."""
