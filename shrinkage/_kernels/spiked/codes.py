"""Integer names for the losses and maps: a function as an argument would defeat numba's cache."""

F1, F2, F3, F4, F5, F6, F7 = range(7)
O1, O2, O3, O4, O5, O6, O7 = range(7, 14)
N1, N2, N3, N4, N5, N6, N7 = range(14, 21)
STEIN, ENTROPY, DIVERGENCE, AFFINITY, FRECHET = range(21, 26)
ELL, COSINE, SINE = range(26, 29)
NAMES = (
    *(f"{norm}{pivot}" for norm in "FON" for pivot in range(1, 8)),
    *("stein", "entropy", "divergence", "affinity", "frechet"),
)

# Below STEIN, a code is 7 * norm + (pivot - 1).
FROBENIUS, OPERATOR, NUCLEAR = range(3)
