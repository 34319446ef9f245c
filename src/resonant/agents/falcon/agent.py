"""The Falcon agent: its arrays, and how they read as rules."""

from dataclasses import asdict

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.falcon import control
from resonant.agents.falcon.codes import BOX, DISCRETE, HIGH, LEAST, LOW, MOST, NONE, TINY, USED, VISITS, resize
from resonant.agents.falcon.settings import EXPLORATIONS, UPDATES, FalconSettings
from resonant.rules.explanation import Explanation, Part
from resonant.rules.policy import GREEDY
from resonant.rules.rule import Condition, Rule
from resonant.rules.table import tabulate
from resonant.spaces.features import MAX_MAGNITUDE, Feature
from resonant.storage.model_file import Arrays

CELLS = 40  # the default state vigilance lets about this many of the largest codes tile the ordered features
FEW_VALUES = 32  # whole numbers with no more values than this, such as the rows of a grid, are told apart exactly


class Falcon(Agent[FalconSettings]):
    """TD-FALCON: a fusion ART network whose codes each tie a box of states to an action and its value."""

    name = "falcon"
    settings_type = FalconSettings

    @property
    def n_codes(self) -> int:
        return int(self._starts[-1])

    def reset_exploration(self) -> None:
        """Put epsilon and the temperature back to their first values. Adaptive exploration has no schedule."""
        self._dials["episodes"] = 0

    def _build(self) -> None:
        settings, features = self.settings, self.task.features
        self._codes = np.zeros((BOX + 2 * len(features), 64))
        self._starts = np.zeros(len(self.task.actions) + 2, np.int64)
        self._frame = np.zeros((4, len(features)))
        self._frame[LOW], self._frame[HIGH] = np.inf, -np.inf
        self._frame[DISCRETE] = [_is_discrete(feature) for feature in features]
        self._nodes = np.zeros(0, control.ADVICE)
        self._table = tabulate([])
        self._dials = np.zeros(1, control.DIALS)
        inputs = sum(feature.high - feature.low + 1 if _is_discrete(feature) else 2 for feature in features)
        state_limit, discrete_limit = self._limits()
        dials = asdict(settings) | {
            "state_limit": state_limit + TINY,
            "discrete_limit": discrete_limit + TINY,
            "blank_state": len(features) / (settings.choice + inputs),  # equation 1 on a template of ones
            "update": UPDATES.index(settings.update),
            "exploration": EXPLORATIONS.index(settings.exploration),
            "direct": settings.access == "direct",
            "averaged": settings.values == "averaged",
            "high": 1,
            "idle": -np.inf,
            "rule": NONE,
        }
        for name in dials.keys() & set(control.DIALS.names or ()):
            self._dials[name] = dials[name]
        self._cut()

    def _limits(self) -> tuple[float, float]:
        """Equation 3 as the largest extent that resonates: over all features, and over the discrete ones."""
        settings, count = self.settings, len(self.task.features)
        discrete = int(self._frame[DISCRETE].sum())
        discrete_limit = np.floor((1 - settings.category_vigilance) * discrete + TINY)
        if settings.state_vigilance is not None:
            return (1 - settings.state_vigilance) * count, discrete_limit
        ordered = count - discrete
        return discrete_limit + (ordered and ordered * min(0.5, max(0.05, CELLS ** (-1 / ordered)))), discrete_limit

    @property
    def _knowledge(self) -> tuple[np.ndarray, ...]:
        return self._codes, self._starts, self._frame, self._dials, self._table, self._nodes

    # Acting and learning

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        action, among = self._planned
        if among is allowed or (among is not None and among.tobytes() == allowed.tobytes()):
            return action
        return control.choose(*self._knowledge, self._stream, state, allowed)

    def _update(
        self,
        state: np.ndarray,
        action: int,
        reward: float,
        next_state: np.ndarray,
        next_allowed: np.ndarray,
        terminated: bool,
        truncated: bool,
    ) -> None:
        # The search that values the next state also chooses its action.
        planned, count = control.step(
            *self._knowledge, self._stream, state, action, reward, next_state, next_allowed, terminated, truncated
        )
        self._planned = planned, None if planned == NONE else next_allowed
        if count == self._codes.shape[1]:
            self._codes = np.pad(self._codes, ((0, 0), (0, count)))

    def _cut(self) -> None:
        self._planned: tuple[int, np.ndarray | None] = NONE, None

    def _decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return control.decide(*self._knowledge, state, allowed, draw)

    def _decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return control.decide_many(*self._knowledge, states, allowed, draws)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return control.inspect(*self._knowledge, state, allowed)[4]

    # Rules in and out

    def _advise(self, rules: list[Rule]) -> None:
        """Algorithm 3: each rule gets a node of its own, which at vigilance 1 resonates only where the rule holds."""
        table = tabulate(rules)
        table["rule"] += len(self._nodes)
        self._table["next"] += len(table)
        self._table["end"] += len(table)
        self._table = np.concatenate([table, self._table])
        self._nodes = np.concatenate([self._nodes, _nodes(rules)])
        for rule in rules:
            control.include(self._codes, self._dials, float(rule.q or 0))
        self._cut()

    def _standings(self) -> list[tuple[int, bool]]:
        return [(int(node["uses"]), bool(node["agreement"] < control.OVERRULED)) for node in self._nodes]

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        actions = np.repeat(np.arange(len(self._starts) - 1), np.diff(self._starts))[: self._starts[-2]]
        order = np.argsort(-self._codes[VISITS, : len(actions)], kind="stable")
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

    def _explain(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        from resonant.rules.printer import format_rule

        rule, bonus, familiar, winners, scores, extents = control.inspect(*self._knowledge, state, allowed)
        advised = self.advice[rule].action if rule != NONE else NONE
        parts, untried = [], scores.copy()

        def add(text: str, strength: float, action: int, share: float) -> None:
            parts.append(Part(text, strength, np.where(np.arange(len(scores)) == action, share, 0.0)))
            untried[action] = 0

        for action in np.flatnonzero(winners != NONE).tolist():
            text = format_rule(self.task, self._as_rule(winners[action], action))
            add(text, 1 - extents[winners[action]] / len(state), action, scores[action] - bonus * (action == advised))
        if bonus > 0:
            share = scores[advised] if winners[advised] == NONE else bonus
            add(f"advice: {format_rule(self.task, self.advice[rule])}", 1.0, advised, share)
        if untried.any() or not parts:
            parts.append(Part("no code resonates for these actions", 0.0, untried))
        direct = self.settings.access == "direct" and rule == NONE
        meaning = "choice value" if direct else "expected return" + (", plus the weight of advice" if bonus > 0 else "")
        return Explanation(self.task, state, allowed, self._decide(state, allowed, GREEDY), parts, meaning, familiar)

    # Saving

    def _arrays(self) -> dict[str, np.ndarray]:
        codes = self._codes[:, : self.n_codes]
        return {
            "codes.per_action": np.diff(self._starts),
            "codes.low": codes[BOX::2],
            "codes.high": codes[BOX + 1 :: 2],
            "codes.value_low": codes[LEAST],
            "codes.value_high": codes[MOST],
            "codes.visits": codes[VISITS],
            "codes.last_used": codes[USED],
            "features.low": self._frame[LOW],
            "features.high": self._frame[HIGH],
            "advice.order": np.array(list(dict.fromkeys(self._table["rule"].tolist())), np.int64),
            "advice.agreement": self._nodes["agreement"],
            "advice.uses": self._nodes["uses"],
            **{f"progress.{name}": self._dials[name] for name in control.PROGRESS},
        }

    def _restore(self, arrays: Arrays) -> None:
        features, rules, dials = len(self.task.features), len(self.advice), self._dials
        counts = arrays.take("codes.per_action", np.int64, (len(self._starts) - 1,), 0, self.settings.max_codes)
        self._starts[1:] = np.cumsum(counts)
        count = self.n_codes
        for name in control.PROGRESS:
            least = {"low": None, "idle": -np.inf}.get(name, 0)
            dials[name] = arrays.take(f"progress.{name}", float, (1,), least)
        visits = arrays.take("codes.visits", float, (count,), low=1)
        self._codes = np.zeros((len(self._codes), count + 64))
        codes = self._codes[:, :count]
        codes[VISITS], codes[USED] = visits, arrays.take("codes.last_used", float, (count,), low=0)
        codes[LEAST], codes[MOST] = (arrays.take(f"codes.value_{end}", float, (count,)) for end in ("low", "high"))
        for row, end in enumerate(("low", "high")):
            codes[BOX + row :: 2] = arrays.take(f"codes.{end}", float, (features, count), -MAX_MAGNITUDE, MAX_MAGNITUDE)
            self._frame[LOW + row] = arrays.take(f"features.{end}", float, (features,), -np.inf, np.inf)
        low, high = codes[BOX::2], codes[BOX + 1 :: 2]
        if not ((self._frame[LOW, :, None] <= low) & (low <= high) & (high <= self._frame[HIGH, :, None])).all():
            raise ValueError("a code's box is inside out, or outside the features' ranges")
        if not dials["low"] < dials["high"]:
            raise ValueError("the range of values is empty")
        resize(self._codes, self._frame, 0, count)

        order = arrays.take("advice.order", np.int64, (rules,))
        if not np.array_equal(np.sort(order), np.arange(rules)):
            raise ValueError("advice.order does not list each rule once")
        self._table = tabulate([self.advice[index] for index in order])
        self._table["rule"] = order[self._table["rule"]]
        self._nodes = _nodes(self.advice)
        self._nodes["agreement"] = arrays.take("advice.agreement", float, (rules,), 0, 1)
        self._nodes["uses"] = arrays.take("advice.uses", np.int64, (rules,), low=0)


def _is_discrete(feature: Feature) -> bool:
    return feature.kind == "category" or (feature.kind == "integer" and feature.high - feature.low < FEW_VALUES)


def _nodes(rules: list[Rule]) -> np.ndarray:
    return np.array([(rule.action, np.nan if rule.q is None else rule.q, 1, 0) for rule in rules], control.ADVICE)
