"""The table of methods, and each one's rule for the eigenvalues."""
