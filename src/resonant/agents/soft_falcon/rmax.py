"""Tabular R-max: learning with exact categories, one for each state, for tasks whose states recur."""

from collections.abc import Iterator
from math import prod

import numpy as np

from resonant.agents.soft_falcon import planning
from resonant.agents.soft_falcon.describe import Category, Term
from resonant.agents.soft_falcon.planning import LINK, NODE, NONE, STATS, Model
from resonant.agents.soft_falcon.settings import SoftFalconSettings
from resonant.agents.soft_falcon.shrinkage import COUNT, VALUE
from resonant.compiled import Pinned
from resonant.experience.transitions import Transition
from resonant.spaces.formula import uses_past
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved, columns

DISCOUNT = 0.99  # planning has no error of approximation for a shorter horizon to cut
FEW_STATES = 4096  # a task that declares no more than these is always learnt exactly, as each can be tried in time
MOST_LINKS, MOST_BYTES = 2**21, 2**26  # about 64 MB of links, and as much of templates and masks
NEIGHBOURS = 2048  # the oldest categories, among which a state never met finds its nearest within a millisecond

_explore, _learn = Pinned(planning.explore), Pinned(planning.learn)


class TabularRMax:
    summary = "Each learnt category is one exact state, and its values come from planning over where actions have led."

    def __init__(self, task: Task, settings: SoftFalconSettings, stream: np.ndarray) -> None:
        self._features, self._stream = task.variables, stream
        features, actions = len(task.variables), len(task.actions)
        self._numbers: dict[bytes, int] = {}  # of the nodes, by their templates
        self.templates = np.zeros((1, features))
        allowed = np.zeros((1, actions), bool)
        self.model = Model(np.zeros(1, STATS), np.zeros(1, NODE), np.zeros(1, LINK), allowed, np.zeros(actions))
        self._stats = self.model.stats[0]
        self._stats["discount"] = DISCOUNT if settings.discount is None else settings.discount
        self._q = np.zeros((4, actions))
        self._most_nodes = MOST_BYTES // (16 * features + actions + 128)
        free = task.variables if uses_past(task.lets) else task.features  # which alone tell states apart
        declared = prod(np.inf if each.is_real else each.high - each.low + 1 for each in free)
        is_one_label = len(free) == 1 and free[0].kind == "category"  # nothing to generalise by
        self._is_committed = settings.categories == "exact" or is_one_label or declared <= FEW_STATES
        self.is_outgrown = False  # the task has proved too large

    def __len__(self) -> int:
        return len(self._numbers)

    def choose(self, state: np.ndarray, allowed: np.ndarray, environments: int) -> int:
        return _explore.call(self.model, self._q, self._numbers.get(state.tobytes(), NONE), allowed, self._stream)

    def update(self, transition: Transition) -> None:
        state, allowed, action, reward, next_state, next_allowed, terminated, _, _ = transition
        node = self._node(state, allowed, NONE)
        self.model.allowed[node] = allowed
        target = NONE if terminated else self._node(next_state, next_allowed, node)
        if (links := _learn.call(self.model, self._q, node, action, reward, target)) == len(self.model.links):
            self.is_outgrown |= links >= MOST_LINKS
            self._resize(len(self.templates), 2 * links)

    def _node(self, state: np.ndarray, allowed: np.ndarray, source: int) -> int:
        """The state's node. A new one starts at the value of the node that led to it."""
        node = self._numbers.setdefault(state.tobytes(), count := len(self._numbers))
        if node == count:
            if node == len(self.templates):
                self._resize(2 * node, len(self.model.links))
            value = 0.0 if source == NONE else self.model.nodes[source]["value"]
            self.templates[node], self.model.allowed[node] = state, allowed
            self.model.nodes[node] = NONE, value, value
            self._stats["nodes"] = count + 1
            self.is_outgrown |= count >= self._most_nodes or (count % 32 == 31 and self._is_hopeless(count + 1))
        return node

    def _resize(self, nodes: int, links: int) -> None:
        model, self.templates = self.model, _padded(self.templates, nodes)
        self.model = model._replace(
            nodes=_padded(model.nodes, nodes), links=_padded(model.links, links), allowed=_padded(model.allowed, nodes)
        )

    def _is_hopeless(self, count: int) -> bool:
        """Whether states recur too seldom to be learnt one by one."""
        if self._is_committed:
            return False
        if count >= 256:  # any table finds new states at first; a large one needs several tries of each action
            return count > self._stats["steps"] * (0.6 if count < 2048 else 1 / 16)
        latest = self.templates[count - 32 : count].T  # a real number that never repeats is no code for a label
        return any(each.is_real and len(set(column)) == 32 for each, column in zip(self._features, latest, strict=True))

    def reopen(self, change: int) -> None:
        """Tiny counts leave the values as they are, but give way to the first new step, which is worth taking."""
        links = self.model.links[: self._stats["links"]]
        links["shelved"], links["count"] = links["count"], np.maximum(links["count"] * 1e-9, 1e-100)

    def reinstate(self, change: int) -> None:
        """The last alarm was false, so the counts from before it hold after all."""
        links = self.model.links[: self._stats["links"]]
        links["count"] += links["shelved"]
        links["shelved"] = 0

    def _nearest(self, state: np.ndarray) -> int:
        """The state's node; failing that, the one that differs least; or NONE before any is made."""
        if (node := self._numbers.get(state.tobytes(), NONE)) != NONE or not self._numbers:
            return node
        templates = self.templates[: min(len(self), NEIGHBOURS)]
        is_label = [feature.kind == "category" for feature in self._features]
        spans = np.where(is_label, 1, np.ptp(templates, axis=0))
        spans[spans < 1e-200] = np.inf  # a feature that never varied would only drown the others
        gaps = np.abs(templates - state) / spans
        return int(np.where(is_label, gaps > 0, gaps).sum(axis=1).argmin())

    def decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return planning.decide(self.model, np.empty_like(self._q), self._nearest(state), allowed, draw)

    def decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.decide, states, allowed, draws.tolist()), np.int64, len(states))

    def values(self, state: np.ndarray) -> np.ndarray:
        return self._describe(self._nearest(state)).values

    def terms(self, state: np.ndarray) -> tuple[list[Term], bool]:
        """The one term of the values, and whether the state is familiar."""
        category = self._describe(node := self._nearest(state))
        terms = [] if node == NONE else [Term(category, 1.0, category.values)]
        return terms, category.visits > 0 and state.tobytes() in self._numbers

    def categories(self) -> Iterator[Category]:
        return (category for category in map(self._describe, range(len(self))) if category.visits)

    def _describe(self, node: int) -> Category:
        template, allowed, q = self.templates[node], self.model.allowed[node], np.empty_like(self._q)
        planning.decide(self.model, q, node, allowed, -1.0)
        return Category(template, template, template, q[VALUE], allowed, sum(q[COUNT].tolist()))

    def saved(self) -> dict[str, Saved]:
        model, (nodes, links, discount) = self.model, self._stats[["nodes", "links", "discount"]].item()
        a_link, counts = (NONE, links - 1), (1e-100, 2**53)
        bounds = {"action": (0, self._q.shape[1] - 1), "target": (NONE, nodes - 1), "older": a_link, "count": counts}
        fixed = {"nodes": (nodes, nodes), "links": (links, links), "discount": (discount, discount)}
        return {
            **columns("rmax", model.stats, cursor=(0, max(nodes - 1, 0)), noise=(0, 1), steps=(0, 2**53), **fixed),
            **columns("rmax.nodes", model.nodes[:nodes], link=a_link),
            **columns("rmax.links", model.links[:links], shelved=(0, 2**53), **bounds),
            "rmax.effects": Saved(model.effects, -planning.OUTLIER, planning.OUTLIER),
            "rmax.templates": Saved(self.templates[:nodes]),
            "rmax.allowed": Saved(model.allowed[:nodes]),
        }

    def restore(self, arrays: Arrays) -> None:
        self._stats["nodes"] = nodes = arrays.rows("rmax.templates")
        self._stats["links"] = links = arrays.rows("rmax.links.older")
        self._resize(nodes + 1, links + 1)
        arrays.fill(self.saved())
        self._features.check_batch(self.templates[:nodes])
        self._numbers = {template.tobytes(): node for node, template in enumerate(self.templates[:nodes])}
        loops = self.model.links["older"][:links] >= np.arange(links)
        if len(self) != nodes or loops.any() or not self.model.allowed[:nodes].any(axis=1).all():
            raise ValueError("its categories and their links do not fit together")


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    larger = np.zeros((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
