"""Shrinkers that assume nothing about the shape of the spectrum."""
