"""The Falcon agent: its arrays, and how they read as rules."""

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.falcon import choice, learning
from resonant.agents.falcon.codes import (
    BOX,
    DISCRETE,
    HIGH,
    KEY,
    LEAST,
    LOW,
    MOST,
    NONE,
    SCALE,
    SIZE,
    USED,
    VISITS,
    rebuild,
)
from resonant.agents.falcon.dials import PROGRESS, first_dials, is_discrete
from resonant.agents.falcon.settings import FalconSettings
from resonant.compiled import Pinned
from resonant.experience.transitions import OWN, Transition
from resonant.rules.explanation import Explanation, Part
from resonant.rules.policy import GREEDY
from resonant.rules.rule import Condition, Rule
from resonant.rules.table import tabulate
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.storage.arrays import Arrays, Saved

LARGEST_VALUE = 1e6 * MAX_MAGNITUDE  # above the largest reward, paid for ever at the largest discount

_choose, _step = Pinned(learning.choose), Pinned(learning.step)


class Falcon(Agent[FalconSettings]):
    """TD-FALCON: a fusion ART network whose codes each tie a box of states to an action and its value."""

    name = "falcon"
    settings_type = FalconSettings
    _among: np.ndarray | None  # the actions from which the next was planned

    @property
    def n_codes(self) -> int:
        return int(self._dials["count"][0])

    def reset_exploration(self) -> None:
        """Put epsilon and the temperature back to their first values. Adaptive exploration has no schedule."""
        self._dials["episodes"] = 0

    def _build(self) -> None:
        features = self.task.features
        self._frame = np.zeros((4, len(features)))
        self._frame[LOW], self._frame[HIGH], self._frame[SCALE] = np.inf, -np.inf, 1
        self._frame[DISCRETE] = [is_discrete(feature) for feature in features]
        self._dials = first_dials(self.settings, features, len(self.task.actions))
        self._table, self._nodes = tabulate([]), _nodes([])
        self._hold(np.zeros((BOX + 2 * len(features), 0)))
        self._cut()

    def _hold(self, codes: np.ndarray) -> None:
        """Keep these codes, with space for as many again."""
        roomy = np.zeros((len(codes), 2 * codes.shape[1] + 64))
        roomy[:, : codes.shape[1]] = codes
        self._room = choice.new_room.py_func(roomy, len(self.task.actions))
        self._codes, self._capacity = roomy, roomy.shape[1]

    @property
    def _knowledge(self) -> tuple[np.ndarray, ...]:
        return self._codes, self._frame, self._dials, self._table, self._nodes

    @property
    def _actions(self) -> np.ndarray:
        """Each code's action; one past the last for a code that has lost it."""
        return self._codes[KEY, : self.n_codes].astype(np.int64) % (len(self.task.actions) + 1)

    # Acting and learning

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        if self._among is allowed or (self._among is not None and self._among.tobytes() == allowed.tobytes()):
            return self._planned
        return _choose.call(*self._knowledge, self._room, self._stream, state, allowed)

    def _update(self, transition: Transition) -> None:
        state, allowed, action, reward, next_state, next_allowed, terminated, truncated, origin = transition
        if self._among is None and origin != OWN:
            self._choose(state, allowed)
        # The search that values the next state also chooses its action.
        self._planned, count = _step.call(
            self._codes, self._frame, self._dials, self._table, self._nodes, self._room, self._stream,
            state, action, reward, next_state, next_allowed, terminated, truncated,
        )  # fmt: skip
        self._among = None if terminated or truncated else next_allowed
        if count == self._capacity:
            self._hold(self._codes)

    def _cut(self) -> None:
        self._planned = NONE
        self._among = None

    def _greedy(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return choice.decide(*self._knowledge, state, allowed, draw)

    def _greedy_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return choice.decide_many(*self._knowledge, states, allowed, draws)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return choice.inspect(*self._knowledge, state, allowed)[4]

    # Rules in and out

    def _rules_changed(self) -> None:
        self._cut()

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        actions, order = self._actions, np.argsort(-self._codes[VISITS, : self.n_codes], kind="stable")
        order = order[actions[order] < len(self.task.actions)]
        how = "Learnt codes compete: the one that fits a state most tightly gives its action's Q, and the best Q wins."
        return [self._as_rule(code, int(actions[code])) for code in order], how

    def _as_rule(self, code: int, action: int) -> Rule:
        """A code's box, less the sides that take in everything met so far."""
        column, conditions = self._codes[:, code].tolist(), []
        for index, (least, most, _, discrete) in enumerate(self._frame.T.tolist()):
            feature, low, high = self.task.features[index], column[BOX + 2 * index], column[BOX + 2 * index + 1]
            if discrete:
                if low == high:
                    conditions.append(Condition(index, ((low, high),)))
            elif low > least or high < most:
                low, high = (feature.rounded(end if feature.is_real else round(end)) for end in (low, high))
                span = (
                    (low, high) if low == high else (low if low > least else -np.inf, high if high < most else np.inf)
                )
                conditions.append(Condition(index, (span,)))
        q = float(f"{(column[LEAST] + column[MOST]) / 2:.4g}")
        return Rule(tuple(conditions), action, q, f"visits: {column[VISITS]:,.0f}")

    def _explain_learnt(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        from resonant.rules.printer import format_rule

        rule, bonus, familiar, winners, scores, extents = choice.inspect(*self._knowledge, state, allowed)
        advised = self.advice[rule].action if rule != NONE else NONE
        parts, untried = [], scores.copy()

        def add(text: str, strength: float, action: int, share: float) -> None:
            parts.append(Part(text, strength, np.where(np.arange(len(scores)) == action, share, 0.0)))
            untried[action] = 0

        for action in np.flatnonzero(winners != NONE).tolist():
            code, count = winners[action], len(state)
            fit = (count - extents[code]) / (self.settings.choice + count - self._codes[SIZE, code])  # equation 1
            text = format_rule(self.task, self._as_rule(code, action))
            add(text, fit, action, scores[action] - bonus * (action == advised))
        if bonus:
            share = scores[advised] if winners[advised] == NONE else bonus
            add(f"advice: {format_rule(self.task, self.advice[rule])}", 1.0, advised, share)
        if untried.any() or not parts:
            parts.append(Part("no code resonates for these actions", 0.0, untried))
        direct = self.settings.access == "direct" and rule == NONE
        meaning = "choice value" if direct else "expected return" + (", plus the weight of advice" if bonus else "")
        low, high = self._frame[LOW], self._frame[HIGH]
        familiar = familiar and bool((np.maximum(low - state, state - high) <= high - low).all())  # not far outside
        return Explanation(self.task, state, allowed, self._greedy(state, allowed, GREEDY), parts, meaning, familiar)

    # Saving

    def _saved(self) -> dict[str, Saved]:
        return {name: Saved(array) for name, array in self._arrays().items()}

    def _arrays(self) -> dict[str, np.ndarray]:
        codes = self._codes[:, : self.n_codes]
        return {
            "codes.action": self._actions,
            "codes.low": codes[BOX::2],
            "codes.high": codes[BOX + 1 :: 2],
            "codes.value_low": codes[LEAST],
            "codes.value_high": codes[MOST],
            "codes.visits": codes[VISITS],
            "codes.last_used": codes[USED],
            "features.low": self._frame[LOW],
            "features.high": self._frame[HIGH],
            **{f"progress.{name}": self._dials[name] for name in PROGRESS},
        }

    def _restore(self, arrays: Arrays) -> None:
        features, dials = len(self.task.features), self._dials
        actions = arrays.take("codes.action", np.int64, (None,), 0, len(self.task.actions))
        count = dials["count"] = len(actions)
        codes = np.zeros((len(self._codes), count))
        for name in PROGRESS:
            least = {"low": -LARGEST_VALUE, "idle": -np.inf}.get(name, 0)
            dials[name] = arrays.take(f"progress.{name}", float, (1,), least, LARGEST_VALUE)
        codes[KEY], codes[VISITS] = actions, arrays.take("codes.visits", float, (count,), low=1)
        codes[USED] = arrays.take("codes.last_used", float, (count,), low=0)
        for row, end in enumerate(("low", "high")):
            codes[LEAST + row] = arrays.take(f"codes.value_{end}", float, (count,), -LARGEST_VALUE, LARGEST_VALUE)
            codes[BOX + row :: 2] = arrays.take(f"codes.{end}", float, (features, count), -MAX_MAGNITUDE, MAX_MAGNITUDE)
            self._frame[LOW + row] = arrays.take(f"features.{end}", float, (features,), -np.inf, np.inf)
        low, high = codes[BOX::2], codes[BOX + 1 :: 2]
        if not ((self._frame[LOW, :, None] <= low) & (low <= high) & (high <= self._frame[HIGH, :, None])).all():
            raise ValueError("a code's box is inside out, or outside the features' ranges")
        if not dials["low"] < dials["high"]:
            raise ValueError("the range of values is empty")
        rebuild(codes, self._frame, dials, len(self.task.actions), low.T.copy())
        self._hold(codes.take(np.argsort(codes[KEY], kind="stable"), axis=1))


def _nodes(rules: list[Rule]) -> np.ndarray:
    return np.array([(rule.action, np.nan if rule.q is None else rule.q, 1, 0) for rule in rules], choice.ADVICE)
