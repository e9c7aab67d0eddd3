"""Means of rows with gaps, for the users of an imputed estimate."""

from shrinkage._prepare.gaps import Means

__all__ = ["Means"]
