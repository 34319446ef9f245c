"""What is allowed in a state, where actions are not enumerated."""

from typing import NamedTuple

import numpy as np

from resonant.compiled import pick
from resonant.spaces.actions import Actions


class Limits(NamedTuple):
    """For one state, or with one row for each. Bands and joint limits are not shown; `Frame.nearest` obeys them."""

    low: np.ndarray  # of each part, after the NEVER lines
    high: np.ndarray
    flags: np.ndarray  # of the listed parts' levels, end to end

    def sample(self, actions: Actions, rng: np.random.Generator) -> np.ndarray:
        """A wish, drawn evenly from what one state allows each part."""
        wish = rng.uniform(self.low - actions.is_whole / 2, self.high + actions.is_whole / 2)
        for part, levels in enumerate(actions.levels):
            if levels:
                wish[part] = levels[pick(self.flags[actions.starts[part] : actions.starts[part + 1]], rng.random())]
        return wish
