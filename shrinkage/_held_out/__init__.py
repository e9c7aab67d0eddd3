"""Measure a fit on rows that it has not seen."""
