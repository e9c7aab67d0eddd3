"""The 26 losses, and some others, as a user would write them for stacks of matrices."""

import numpy as np
from numpy.linalg import inv


def apply(function, A):
    values, vectors = np.linalg.eigh(A)
    return (vectors * function(values)[:, None]) @ vectors.conj().mT


def trace(A):
    return np.trace(A, axis1=1, axis2=2)


def logdet(A):
    return np.linalg.slogdet(A)[1]


def whitened(A, B):
    half = apply(lambda x: x**-0.5, A)
    return half @ B @ half


def stein(A, B):
    return (trace(inv(A) @ B) - A.shape[-1] - logdet(B) + logdet(A)) / 2


def bures(A, B):
    root = apply(np.sqrt, A)
    return trace(A + B - 2 * apply(np.sqrt, root @ B @ root))


def fear_of_underestimates(A, B):
    errors = np.linalg.eigvalsh(B - A)
    return np.where(errors < 0, -3 * errors, errors).sum(-1)


PIVOTS = [
    lambda A, B: A - B,
    lambda A, B: inv(A) - inv(B),
    lambda A, B: inv(A) @ B - np.eye(A.shape[-1]),
    lambda A, B: inv(B) @ A - np.eye(A.shape[-1]),
    lambda A, B: inv(A) @ B + inv(B) @ A - 2 * np.eye(A.shape[-1]),
    lambda A, B: whitened(A, B) - np.eye(A.shape[-1]),
    lambda A, B: apply(np.log, whitened(A, B)),
]
NORMS = {
    "F": lambda M: np.linalg.matrix_norm(M) ** 2,
    "O": lambda M: np.linalg.matrix_norm(M, ord=2),
    "N": lambda M: np.linalg.matrix_norm(M, ord="nuc"),
}
PLAIN = {
    **{
        f"{letter}{number}": lambda A, B, norm=norm, pivot=pivot: norm(pivot(A, B))
        for letter, norm in NORMS.items()
        for number, pivot in enumerate(PIVOTS, 1)
    },
    "stein": stein,
    "entropy": lambda A, B: stein(B, A),
    "divergence": lambda A, B: stein(A, B) + stein(B, A),
    "affinity": lambda A, B: logdet((A + B) / 2) / 2 - (logdet(A) + logdet(B)) / 4,
    "frechet": lambda A, B: trace(A + B - 2 * apply(np.sqrt, A) @ apply(np.sqrt, B)),
}
