"""Tell ten subjects apart from the covariances of short EEG trials, with pyRiemann."""

import numpy as np
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from benchmarks.common import load, print_header, print_row
from shrinkage.sklearn import TrialCovariances

SHAPES = [(32, 256), (32, 64), (8, 64)]
STEPS = {
    "default": TrialCovariances(),
    'rows="independent"': TrialCovariances(rows="independent"),
    "pyRiemann lwf": Covariances("lwf"),
}


def accuracy(step: object, channels: int, times: int) -> float:
    """Of minimum distance to the mean, holding out one epoch of each subject at a time."""
    data = load("eeg64")
    trials = data["X"][:, :: 64 // channels].astype(float).reshape(-1, times, channels).mT
    subjects, epochs = data["subject"][::times], data["epoch"][::times] % 5
    scores = cross_val_score(
        make_pipeline(step, MDM()), trials, subjects, groups=epochs, cv=GroupKFold(5)
    )
    return float(np.mean(scores))


if __name__ == "__main__":
    print_header("Accuracy, by channels × times", "Covariance", *(f"{c}×{t}" for c, t in SHAPES))
    for name, step in STEPS.items():
        print_row(name, *(f"{accuracy(step, *shape):.0%}" for shape in SHAPES))
