"""From the held-out residues of groups of rows to a variance for each eigenvector."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.methods.isotonic import pool
from shrinkage._kernels.prepare.memory import ramp

# A value this far above the ones before it holds the variance of all the directions after it.
SPILL = 4.0  # test_dependent_rows_keep_their_variances
TAIL_FREEDOM = 60  # degrees of freedom behind the smallest value; test_near_the_oracle_at_any_shape
# With n rows the share FEW/n² of the differences between the values is noise, though a value
# MOST_LIFT times below their mean is not there by chance.
FEW, MOST_LIFT = 25.0, 10.0  # test_a_handful_of_rows_is_mostly_noise


@kernel
def sum_residues(residues: Array, averages: Array, totals: Array, values: Array) -> Array:
    """Add up the counted rows' residues, and the rest of each eigenvalue as it is.

    One more column is for each direction of the null space.
    """
    items, groups, k = residues.shape
    out, rest = np.empty((items, k + 1)), np.empty(k)
    for item in range(items):
        for j in range(k):
            out[item, j], rest[j] = 0.0, values[item, j]
        out[item, k] = 0.0
        for group in range(groups):
            total = totals[item, group]
            for j in range(k if total else 0):
                out[item, j] += total * residues[item, group, j]
                rest[j] -= total * averages[item, group, j]
        for j in range(k):
            out[item, j] += max(rest[j], 0.0)
    return out


@inline
def _spill(values: Array, count: int, null: int, rows: float) -> None:
    """Spread an outstanding value over the directions after it.

    Rows that determine each other, as after detrending, span fewer directions than their number.
    What they leave unseen then shows up along the last direction that they do span.
    """
    level, recent, first = 0.0, 0.0, 0
    for j in range(count):
        values[j] += level
        if first < j // 2:
            recent, first = recent - values[first], first + 1
        if j and j == int(rows / 2) + 1:  # afresh, past the spikes and their rounding error
            recent = 0.0
            for i in range(first, j):
                recent += values[i]
        if j > rows / 2 and j < count - 1 + null:
            excess = max(values[j] - SPILL * recent / (j - first), 0.0) if recent > 0 else 0.0
            excess *= ramp(j, rows / 2, 1.0)
            values[j], level = values[j] - excess, level + excess / (count - 1 + null - j)
        recent += values[j]
    values[count] += level


@kernel
def smooth_variances(
    sums: Array, values: Array, rank: Array, columns: Array, spanned: Array, n: Array, rows: Array
) -> None:
    """Make the output of `sum_residues` monotone, in place, and pool its noisy end.

    The null space leaves out the `columns` that are zero. The rows have the rank `spanned` if
    nothing else limits it, and `n` degrees of freedom that are worth so many independent `rows`.
    """
    items, k = values.shape
    weights, ends = np.empty(k), np.empty(k)
    for item in range(items):
        count, row, null = rank[item], sums[item], -rank[item]
        for j in range(columns.shape[1]):
            null += columns[item, j] != 0
        null = max(null, 0)
        # Where each row takes a dimension with it, the last residue is also the null space's.
        hidden = unseen = null * ramp(count + 1, spanned[item], 1.0)
        row[count - 1] /= 1 + hidden
        row[count] = row[count - 1] * (hidden / max(null, 1))
        _spill(row, count, null, rows[item])
        # If the null space holds about as much as the last direction, the two are one.
        hidden = max(hidden, null * ramp(row[count] / row[count - 1], 0.0, 1.0))
        spare = abs(n[item] - (count + unseen))
        tail, behind, pooled = 1, spare + 1, hidden * row[count]
        edge = 1.0  # how much of the first pooled value takes part
        while behind < TAIL_FREEDOM and tail < count // 3:
            tail += 1
            edge = min((TAIL_FREEDOM - behind) / (spare + tail), 1.0)
            behind += spare + tail
        for j in range(count):
            weights[j] = 1.0 + (hidden if j == count - 1 else 0.0)
        for j in range(count - tail, count):
            pooled += row[j] * (edge if j == count - tail else 1.0)
        pooled /= tail - 1 + edge + hidden
        for j in range(count - tail, count):
            row[j] += (pooled - row[j]) * (edge if j == count - tail else 1.0)
        pool(row, weights, count, ends)
        # Sampling only spreads eigenvalues, so none is truly below the least one seen. This keeps
        # the variance of a direction that rests on a single row.
        least = values[item, count - 1] * min(1.0, n[item] / (count + hidden))
        mean = 0.0
        for j in range(count):
            row[j] = max(row[j], least)
            mean += row[j] * (1 + (hidden if j == count - 1 else 0.0)) / (count + hidden)
        noise = min(1.0, FEW / n[item] ** 2) * max(0.0, 1 - n[item] / 20)
        lifted, surplus = 0.0, 1e-300
        for j in range(count):
            lift = noise * max(min(mean, MOST_LIFT * row[j]) - row[j], 0.0)
            lifted += lift * (1 + (hidden if j == count - 1 else 0.0))
            row[j], surplus = row[j] + lift, surplus + max(row[j] - mean, 0.0)
        for j in range(count):  # The large values pay for that, so the trace stays.
            row[j] -= max(row[j] - mean, 0.0) * min(lifted / surplus, 1.0)
        measured = hidden >= null > 0 or count == columns.shape[1]
        floor = row[count - 1] if measured else min(row[count], row[count - 1])
        for j in range(count, k + 1):
            row[j] = floor
