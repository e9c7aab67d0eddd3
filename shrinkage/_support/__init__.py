"""Checks, options, labels, weights, threads and files."""
