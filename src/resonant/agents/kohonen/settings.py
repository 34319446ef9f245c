"""The Kohonen actor-critic's settings."""

from dataclasses import dataclass

from resonant.agents.settings import Settings, setting


@dataclass(frozen=True)
class KohonenSettings(Settings):
    PRESETS = {  # noqa: RUF012
        # The paper prints no values. These are tuned on its task, with its rewards.
        "paper": {"method": "published", "discount": 0.4, "trace_decay": 0.9, "critic_rate": 0.05},
    }

    method: str = setting("improved", "How areas learn and actions are chosen.", choices=("improved", "published"))
    discount: float = setting(0.995, "Gamma of equation 12.", 0, 1)
    trace_decay: float = setting(0.6, "Lambda of equation 13.", 0, 1)
    critic_rate: float = setting(0.08, "Xi of equation 14. The improved method starts higher and falls to it.", 0, 1)
    actor_rate: float = setting(1.7, "Improved: a radius's step for an advantage of one standard deviation.", 0, 10)
    exploration: float = setting(0.4, "Improved: the chance of a random action while play is at its worst.", 0, 1)
    growth: float = setting(0.01, "Published: what a positive TD error adds to a radius.", 0, 3)
    shrinkage: float = setting(0.1, "Published: what a negative TD error takes from a radius.", 0, 3)
    max_splits: int = setting(2000, "How often the quantiser may cut a cell of continuous states in two.", 0, 100_000)
