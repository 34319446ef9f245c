"""The Kohonen actor-critic."""

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.kohonen import actor
from resonant.agents.kohonen.actor_map import ActorMap, lay_out
from resonant.agents.kohonen.advice import ruling
from resonant.agents.kohonen.published import learn_step
from resonant.agents.kohonen.quantiser import Quantiser
from resonant.agents.kohonen.settings import KohonenSettings
from resonant.agents.kohonen.stretch import STRETCH, Stretch, digest, take_stock
from resonant.agents.kohonen.tables import (
    RUN,
    RUN_FIELDS,
    RUN_SETTINGS,
    TALLY,
    TRUST,
    columns,
    fill,
)
from resonant.compiled import Pinned
from resonant.experience.transitions import Transition
from resonant.messages import whole_number
from resonant.rules.explanation import Explanation, Part
from resonant.rules.policy import GREEDY
from resonant.rules.rule import Rule
from resonant.rules.table import tabulate
from resonant.storage.arrays import Arrays, Saved

LONGEST_EPISODE = 8 * STRETCH  # a longer one is taken stock of in parts
FAMILIAR_VISITS = 3

_choose, _decide, _learn_step, _digest, _take_stock = map(
    Pinned, (actor.choose, actor.decide, learn_step, digest, take_stock)
)


class KohonenActorCritic(Agent[KohonenSettings]):
    """Osana's actor-critic, whose actor is a Kohonen memory: an action's probability is the size of its area.

    It suits tasks where states look alike or the best policy is random; sample it with ``deterministic=False``.
    ``preset="paper"`` gives the published method.
    """

    name = "kohonen"
    settings_type = KohonenSettings

    def actor_map(self, max_areas: int = 2000) -> ActorMap:
        """The actor laid out neuron by neuron in a `KohonenMemory`, the most visited states first."""
        return lay_out(self._quantiser, whole_number("max_areas", max_areas, least=1))

    def _build(self) -> None:
        self._published = self.settings.method == "published"
        self._runs = np.zeros(1, RUN)
        for name in (*RUN_SETTINGS, "max_splits"):
            self._runs[name] = getattr(self.settings, name)
        self._runs["published"], self._runs["shortfall"] = self._published, 1
        self._quantiser = Quantiser(self.task, self._runs)
        self._trust = np.zeros(0, TRUST)
        self._contests = np.zeros((1, 2), TALLY)
        self._table = tabulate([])
        self._stretch = Stretch.blank(len(self.task.features), len(self.task.actions))
        self._pending = 0  # steps in it
        self._trail = np.zeros(STRETCH, np.int64)
        self._length, self._return = 0, 0.0
        self._gather()

    def _gather(self) -> None:
        """Keep room for a stretch's new cells, and the kernels' arguments at hand."""
        quantiser, stretch = self._quantiser, self._stretch
        quantiser.reserve(3 * STRETCH + 1)  # a step can bring a root and a split
        self._memory = quantiser.grid, quantiser.roots, quantiser.cells, quantiser.pairs
        self._knowledge = *self._memory, self._table, self._trust
        self._for_choosing = *self._knowledge, self._runs, self._stream, stretch.states, stretch.allowed, stretch.rules
        self._for_digesting = *self._memory, quantiser.statistics, self._trust, self._contests, self._runs, *stretch

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        return _choose.call(*self._for_choosing, self._pending, state, allowed)

    def _update(self, transition: Transition) -> None:
        state, allowed, action, reward, next_state, _, terminated, truncated, _ = transition
        stretch, step = self._stretch, self._pending
        stretch.actions[step], stretch.rewards[step] = action, reward
        stretch.states[step], stretch.allowed[step], stretch.rules[step] = state, allowed, -1
        if self._published:
            stretch.errors[step] = _learn_step.call(
                *self._memory, self._runs, self._trail, self._length, state, action, reward, next_state, terminated
            )
        self._pending, self._next_state = step + 1, next_state
        self._length += 1
        self._return += reward
        if terminated or truncated or self._pending == STRETCH:
            self._digest(terminated)
        if terminated or truncated or self._length == LONGEST_EPISODE:
            _take_stock.call(self._trust, self._contests, self._runs, self._return)
            self._length, self._return = 0, 0.0

    def _digest(self, terminated: bool) -> None:
        steps, self._pending = self._pending, 0
        if _digest.call(*self._for_digesting, steps, self._next_state, terminated) > self._quantiser.refill_at:
            self._gather()

    def _cut(self) -> None:
        if self._pending:
            self._digest(terminated=False)
        self._length, self._return = 0, 0.0

    def _greedy(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return _decide.call(*self._knowledge, np.ascontiguousarray(state, float), allowed, draw)

    def _greedy_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        actions = np.empty(len(states), np.int64)
        actor.decide_many(*self._knowledge, states, allowed, draws, actions)
        return actions

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        quantiser, rules = self._quantiser, []
        cells = quantiser.leaves().tolist()
        for cell, conditions in zip(cells, quantiser.boxes(cells), strict=True):
            areas = quantiser.pairs[cell]
            action, sizes = actor.favourite(areas, self.task.actions.everything), actor.sizes(areas)
            note = f"{sizes[action]} of {sizes.sum()} neurons, {quantiser.cells['visits'][cell]:,} visits"
            rules.append(Rule(conditions, action, self._q(cell, action), note))
        return rules, (
            "Advice that is kept decides, the newest first. Elsewhere each learnt rule names a state's largest area; "
            "sampling draws from all of its areas."
        )

    def _q(self, cell: int, action: int) -> float:
        worth = float(self._quantiser.pairs["worth"][cell, action])
        return float(f"{worth if self._published else worth + self._quantiser.cells['value'][cell]:.4g}")

    def _explain_learnt(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        from resonant.rules.printer import format_rule

        def part(rule: Rule, share: float, remark: str) -> Part:
            values = np.zeros(len(allowed))
            values[rule.action] = share
            return Part(f"{format_rule(self.task, rule)}  # {remark}", share, values)

        quantiser = self._quantiser
        cell = quantiser.locate(state)
        sizes = actor.sizes(quantiser.pairs[cell]) * allowed
        familiar = bool(quantiser.cells["visits"][cell] >= FAMILIAR_VISITS) and quantiser.has_seen(state)
        if (rule := ruling(self._table, self._trust, state, allowed)) >= 0:
            parts, familiar = [part(self.advice[rule], 1.0, "advice")], True
        elif total := sizes.sum():
            box, radii = next(quantiser.boxes([cell])), quantiser.pairs["radius"][cell]
            parts = [
                part(Rule(box, a, self._q(cell, a)), sizes[a] / total, f"{sizes[a]} neurons, radius {radii[a]:.2f}")
                for a in np.flatnonzero(sizes).tolist()
            ]
        else:
            parts, familiar = [Part("no area, so any allowed action", 1.0, allowed / allowed.sum())], False
        action = self._greedy(state, allowed, GREEDY)
        return Explanation(self.task, state, allowed, action, parts, "probability when sampling", familiar)

    def _saved(self) -> dict[str, Saved]:
        return {name: Saved(array) for name, array in self._arrays().items()}

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            **columns("run", self._runs, RUN_FIELDS),
            **self._quantiser.arrays(),
        }

    def _restore(self, arrays: Arrays) -> None:
        fill("run", self._runs, RUN_FIELDS, arrays)
        self._quantiser.restore(arrays)
        self._gather()
