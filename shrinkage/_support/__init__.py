"""Checks, options, weights, threads and files."""
