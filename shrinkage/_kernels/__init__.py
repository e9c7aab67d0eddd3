"""Numba kernels. They trust their arguments: the layers above check them."""
