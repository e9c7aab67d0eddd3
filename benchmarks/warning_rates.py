"""How often the default warns of data that hold no mistake."""

import warnings

import numpy as np

import shrinkage
from benchmarks.accuracy import WITH_FILTERED
from benchmarks.common import print_header, print_row, series

ROWS, DRAWS = (60, 250), 200


def warns(X: np.ndarray) -> bool:
    with warnings.catch_warnings(record=True, action="always") as caught:
        shrinkage.estimate(X)
    return bool(caught)


def main() -> None:
    rng = np.random.default_rng(0)

    def window(name: str, rows: int) -> np.ndarray:
        X = series(name, rng)
        return X[rng.integers(len(X) - rows) :][:rows]

    def simulated(change):
        return lambda rows: change(rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 20)))

    sources = {name: lambda rows, name=name: window(name, rows) for name in WITH_FILTERED} | {
        "Gaussian": simulated(lambda X: X),
        "rounded": simulated(np.round),
        "Student t, 3 degrees": simulated(lambda X: X / rng.chisquare(3, (len(X), 1)) ** 0.5),
        "lognormal": simulated(np.exp),
    }
    print_header("Samples that get a warning", "Data", *(f"{rows} rows" for rows in ROWS))
    for name, draw in sources.items():
        rates = (np.mean([warns(draw(rows)) for _ in range(DRAWS)]) for rows in ROWS)
        print_row(name, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    main()
