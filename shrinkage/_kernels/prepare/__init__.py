"""Kernels for the preparing stages."""
