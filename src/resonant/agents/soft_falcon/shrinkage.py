"""Posterior means for one state's action values, as the highest of many noisy means is mostly luck.

The model is one of random effects: a return is the state's level, plus what its action tends to add in any state, plus
what the action adds here, plus noise. The last two have variances that are estimated from the state's own returns.
"""

from math import sqrt

import numpy as np

from resonant.compiled import kernel

inner = kernel(_nrt=False, no_cpython_wrapper=True)

# The rows of `q`, which has a column for each action: its tries, and the means of its return, its optimistic return
# and its return's square.
COUNT, VALUE, OPTIMISTIC, SQUARE = range(4)

MOST_PRIOR = 50.0  # tries that the prior is worth where actions look alike: more would hide one that is truly better


@inner
def analyse_variance(q: np.ndarray) -> tuple[float, float, float]:
    """The mean of all returns, their standard deviation within an action, and the prior's worth in tries."""
    tried = total = squares = mean = within = between = 0.0
    for action in range(q.shape[1]):
        count, value = q[COUNT, action], q[VALUE, action]
        tried, total, squares = tried + (count > 0), total + count, squares + count * count
        mean += count * value
        within += count * max(q[SQUARE, action] - (1 + 1e-12) * value * value, 0.0)  # rounding is no noise
    if within == 0 or total < tried + 1:
        return 0.0, 0.0, 0.0
    mean, noise = mean / total, within / (total - tried)
    for action in range(q.shape[1]):
        between += q[COUNT, action] * (q[VALUE, action] - mean) ** 2
    # The method of moments: the spread of the actions' means, less the part that noise explains.
    signal = max(between - (tried - 1) * noise, 0.0) / max(total - squares / total, 1.0)
    return mean, sqrt(noise), 1 / (signal / noise + 1 / MOST_PRIOR)


@inner
def shrink(q: np.ndarray, effects: np.ndarray, noise: float, prior: float) -> None:
    """Draw each tried action's means towards the state's level plus the action's effect, the fewer its tries."""
    for row in (VALUE, OPTIMISTIC):
        level = weight = 0.0
        for action in range(q.shape[1]):
            trust = q[COUNT, action] / (q[COUNT, action] + prior)
            level, weight = level + trust * (q[row, action] - noise * effects[action]), weight + trust
        for action in range(q.shape[1]):
            expected = level / weight + noise * effects[action]
            q[row, action] += prior / (q[COUNT, action] + prior) * (expected - q[row, action])
