"""Kernels for samples and their decomposition."""
