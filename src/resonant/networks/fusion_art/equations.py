"""Fusion ART's dynamics (Subagdja, equations 1-4), for `FusionART` and `Falcon` alike.

They are written over two sums, a category's overlap |x ^ w| and its norm |w|. Each network works those out from its
own store of templates.
"""

from resonant.compiled import kernel

NONE = -1  # in place of a category: the uncommitted node
TRACKING_STEP = 0.001  # by how much match tracking overshoots (section 4)
SLACK = 1e-12  # a match that equals the vigilance passes, however the sums were rounded
SMALLEST = 1e-20  # stands in for a denominator of zero

# For kernels that allocate nothing: counting references to their many arrays would take longer than their work.
inner = kernel(_nrt=False, no_cpython_wrapper=True)


@kernel
def choice(overlap: float, norm: float, alpha: float, gamma: float) -> float:
    """Equation 1: one channel's term of the choice value T."""
    return gamma * overlap / max(alpha + norm, SMALLEST)


@inner
def compete(winner: int, best: float, category: int, value: float, tie: float) -> tuple[int, float]:
    """Equation 2, one category at a time: the winner so far and its T. Within `tie`, the earlier one stays."""
    return (category, value) if value > best + tie else (winner, best)


@inner
def resonates(overlap: float, input_norm: float, vigilance: float) -> bool:
    """Equation 3, on one channel."""
    return overlap >= (vigilance - SLACK) * input_norm


@inner
def learnt(weight: float, x: float, beta: float) -> float:
    """Equation 4, for one weight."""
    return (1 - beta) * weight + beta * x if x < weight else weight


@inner
def tracked(overlap: float, input_norm: float) -> float:
    """Match tracking: the vigilance that just rules out a category with this overlap."""
    return (overlap / input_norm if input_norm else 1.0) + TRACKING_STEP
