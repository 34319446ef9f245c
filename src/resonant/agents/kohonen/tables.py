"""The records that the agent's kernels share."""

from typing import NamedTuple

import numpy as np

from resonant.compiled import kernel

# No kernel here allocates, so none needs to count references; those that only kernels call compile faster still.
outer = kernel(_nrt=False)
inner = kernel(_nrt=False, no_cpython_wrapper=True)

# One state of the actor and the critic: a cell of the quantiser.
CELL = np.dtype(
    [
        ("value", np.float64),  # the critic's V(s)
        ("variance", np.float64),  # of its errors
        ("visits", np.int64),
        ("experience", np.float64),  # visits, with those that come together counted as fewer
        ("crowding", np.float64),  # usual visits in one rollout
        ("new_visits", np.int64),  # in the rollout that is being learnt from
        ("threshold", np.float64),
        ("feature", np.int32),
        ("child", np.int32),  # once split: the cell up to the threshold; the next is the one above it
    ]
)
# A cell and an action. The advantage is Q(s, a) less a baseline: V(s), or 0 in the published method.
PAIR = np.dtype([("advantage", np.float32), ("tries", np.float32), ("radius", np.float32), ("neurons", np.int32)])

LOW, HIGH, STRIDE = range(3)  # the rows of a grid. A stride of 0 leaves the feature to the cuts.
CELLS, SPLITS_LEFT = range(2)


class Tree(NamedTuple):
    """The quantiser's arrays, with room for every cell that it may ever have. Unused rows take no memory."""

    grid: np.ndarray  # a column for each feature
    roots: np.ndarray  # the cell of each combination of discrete values. Cell 0 stays blank, for those never met.
    cells: np.ndarray
    pairs: np.ndarray  # cells x actions
    statistics: np.ndarray  # for each cell that may be split
    counts: np.ndarray
