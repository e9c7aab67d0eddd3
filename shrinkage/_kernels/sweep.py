"""Replace cells of a table by linear functions of their rows, one after another."""

from shrinkage._kernels.jit import Array, kernel


@kernel
def sweep(
    columns: Array,
    scores: Array,
    loadings: Array,
    cells: Array,
    targets: Array,
    partners: Array,
    slopes: Array,
    gains: Array,
    offsets: Array,
) -> None:
    """Set the `cells` of `columns`, (items, p, rows), in turn to offset + gain·slopes·x.

    Here x holds the row's `scores` without the cell's own part, and then its values in the
    column's `partners`. The scores are ``loadings @ columns``, and are kept so. A cell names its
    column by its place in the `targets`, as the later arrays do.
    """
    count = scores.shape[1]
    for item, target, row in cells:
        column = targets[target]
        values = columns[item, :, row]
        score = scores[item, :, row]
        slope = slopes[item, target, 0]
        own_loadings = loadings[item, :, column]
        old = values[column]
        total = 0.0
        for k, loading in enumerate(own_loadings):
            score[k] -= loading * old
            total += slope[k] * score[k]
        for k, partner in enumerate(partners[item, target], count):
            total += slope[k] * values[partner]
        new = offsets[item, target, 0, row] + gains[item, target, 0, row] * total
        values[column] = new
        for k, loading in enumerate(own_loadings):
            score[k] += loading * new
