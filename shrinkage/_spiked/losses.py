"""The names of the 26 losses, and what is known of each one's shrinker."""

from typing import NamedTuple

from shrinkage._kernels.spiked import codes


class Loss(NamedTuple):
    name: str
    code: int
    shift: int | None  # η* − λ tends to −shift·γ; None where the slope is below 1

    @property
    def is_operator_norm(self) -> bool:
        """These losses take the maximum over spikes, and their shrinkers jump at the edge."""
        return codes.O1 <= self.code <= codes.O7

    @property
    def has_closed_form(self) -> bool:
        return self.code not in (codes.F5, codes.N5, codes.F7)


LOSSES = (
    *(f"{norm}{pivot}" for norm in "FON" for pivot in range(1, 8)),
    *("stein", "entropy", "divergence", "affinity", "frechet"),
)
_SHIFTS = {
    **dict.fromkeys(["O1", "O2", "O4", "O5", "O7", "F4"], 1),
    **dict.fromkeys(["F1", "F5", "N4", "entropy"], 2),
    **dict.fromkeys(["N1", "N5", "frechet"], 3),
}
_BY_NAME = {
    name.lower(): Loss(name, getattr(codes, name.upper()), _SHIFTS.get(name)) for name in LOSSES
}
_BY_NAME.update(frobenius=_BY_NAME["f1"], operator=_BY_NAME["o1"], nuclear=_BY_NAME["n1"])


def find_loss(name: str) -> Loss:
    """Look a loss up by name, in any letter case."""
    try:
        return _BY_NAME[name.lower()]
    except (KeyError, AttributeError):
        raise ValueError(
            f"unknown loss {name!r}; choose from {', '.join(LOSSES)}, "
            "or frobenius, operator and nuclear for F1, O1 and N1"
        ) from None
