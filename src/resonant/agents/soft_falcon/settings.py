"""SoftFalcon's settings. None of them depends on a task's units."""

from dataclasses import dataclass

from resonant.agents.settings import Settings, setting


@dataclass(frozen=True)
class SoftFalconSettings(Settings):
    discount: float | None = setting(
        None, "what a reward one step later is worth; by default 0.99, or down to 0.9 for short episodes", 0, 0.9999
    )
    categories: str = setting(
        "auto",
        "exact: one for each state; soft: each covers a region; auto: exact for as long as states recur",
        choices=("auto", "exact", "soft"),
    )
    # The rest are for soft categories.
    max_categories: int = setting(384, "when there are this many, the closest two merge to make room", 2, 4096)
    vigilance: float = setting(2.0, "higher makes a new category for a smaller novelty", 0.01, 100)
    curiosity: float = setting(50.0, "visits to a category after which a quarter of its actions are random", 0, 1e9)
    memory: int = setting(100_000, "steps kept for replay", 100, 10_000_000)
    replay: float = setting(10.0, "remembered steps learnt from again for each new one", 0, 1000)
    trace: float = setting(0.85, "lambda: how far returns rest on later rewards rather than on values", 0, 1)
    gap: float = setting(0.6, "how much an action's shortfall is exaggerated (advantage learning)", 0, 0.95)
    reshape: bool = setting(True, "whether errors move templates and attention too")
    settling: int = setting(4000, "steps over which weights are averaged for predictions", 1, 10_000_000)
    # For actions that are not enumerated, which use these and `discount`, `vigilance` and `memory`.
    max_laws: int = setting(16, "the most categories of the actor, each with a linear law", 1, 256)
    updates: float = setting(0.5, "minibatches learnt from for each new step, and at first four times as many", 0, 100)
