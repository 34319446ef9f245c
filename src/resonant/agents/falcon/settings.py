"""Falcon's settings, and the presets that lead back to the paper."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from resonant.agents.settings import Settings, setting

_AS_PUBLISHED = {
    "access": "direct",
    "update": "bounded",
    "values": "template",
    "advice": "nodes",
    "discount": 0.9,
    "category_vigilance": 0.0,
    "reward_contribution": 1.0,
    "curiosity": 0.0,
}


@dataclass(frozen=True)
class FalconSettings(Settings):
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        # Exactly as printed. With no vigilance nothing ever mismatches, so this learns nothing.
        "paper": {
            **_AS_PUBLISHED,
            **dict.fromkeys(["state_vigilance", "action_vigilance", "reward_vigilance", "floor"], 0),
            **dict.fromkeys(["overwrite", "final_reward"], False),
        },
        # With the changes that it takes to learn the minefield.
        "paper-vigilant": {**_AS_PUBLISHED, "state_vigilance": 0.8, "reward_vigilance": 0.9},
    }

    exploration: str = setting("adaptive", "when to explore", choices=("adaptive", "epsilon-greedy", "softmax"))
    access: str = setting("every-action", "look up each Q, or the best code", choices=("every-action", "direct"))
    update: str = setting("q-learning", "the temporal-difference rule", choices=("q-learning", "bounded", "sarsa"))
    values: str = setting(
        "averaged", "a code's Q is a running mean, or a template that only widens", choices=("averaged", "template")
    )
    advice: str = setting("trials", "inserted rules decide until overruled, or weigh in", choices=("trials", "nodes"))
    final_reward: bool = setting(True, "an episode's last Q is its reward outright, not a TD step towards that")
    overwrite: bool = setting(True, "a code that matches the state perfectly takes a Q that it disagrees with")
    discount: float = setting(0.9, "what a reward is worth one step earlier", 0, 0.9999)
    td_rate: float = setting(0.5, "the share of the TD error that enters the value presented to the network", 0, 1)
    averaging_rate: float = setting(0.1, "the least share of the TD error by which an averaged Q moves", 0, 1)

    state_vigilance: float | None = setting(None, "how alike a code's states must be; by default, by their size", 0, 1)
    category_vigilance: float = setting(0.9, "the share of discrete features on which they must agree", 0, 1)
    action_vigilance: float = setting(1.0, "at 0, and only then, a code may take in another action", 0, 1)
    reward_vigilance: float = setting(0.75, "how alike a code's values must be, within the range of values", 0, 1)
    floor: float = setting(0.35, "in direct access, the lowest place in that range at which a code resonates", 0, 1)
    choice: float = setting(0.1, "how much specific codes are preferred to general ones", 1e-9, 100)
    reward_contribution: float = setting(0.0, "the weight of the reward channel in learning's competition", 0, 1)
    learning_rate: float = setting(1.0, "how far a template moves to take in a number", 0, 1)
    max_codes: int = setting(50_000, "beyond this, a new code replaces the one longest out of use", 1, 1e7)

    curiosity: float = setting(0.005, "adaptive exploration's chance of trying an action it hardly knows", 0, 1)
    epsilon: float = setting(0.5, "epsilon-greedy's first chance of a random action", 0, 1)
    temperature: float = setting(0.1, "softmax's first temperature, as a share of the range of values", 0, 100)
    decay_episodes: int = setting(500, "episodes over which epsilon or the temperature falls to zero", 1, 1e12)
