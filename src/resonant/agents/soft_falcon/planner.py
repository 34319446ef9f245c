"""Learning with exact categories, one for each state, for tasks whose states recur."""

from math import prod

import numpy as np

from resonant.agents.soft_falcon import planning
from resonant.agents.soft_falcon.learner import Category, Voice, strike_vetoed
from resonant.agents.soft_falcon.planning import LINK, NODE, NONE, PLAN, VALUE, WEIGHT
from resonant.agents.soft_falcon.settings import USUAL_DISCOUNT, SoftFalconSettings
from resonant.rules.table import Vetoes
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays

FEW_STATES = 4096  # a task that declares no more than these is always learnt exactly
MOST_LINKS, MOST_BYTES = 2**21, 2**26  # the latter for templates and masks
NEIGHBOURS = 2048  # the oldest categories, among which a state never met finds its nearest


class Planner:
    summary = "Each learnt category is one exact state, and its values come from planning over where actions have led."

    def __init__(self, task: Task, settings: SoftFalconSettings, stream: np.ndarray) -> None:
        self._features, self._stream = task.features, stream
        features, actions = len(task.features), len(task.actions)
        self._numbers: dict[bytes, int] = {}  # of the categories, by their templates
        self._templates, self._allowed = np.zeros((64, features)), np.zeros((64, actions), bool)
        self._nodes, self._links, self._plan = np.zeros(64, NODE), np.zeros(64, LINK), np.zeros(1, PLAN)
        self._plan["discount"] = USUAL_DISCOUNT if settings.discount is None else settings.discount
        self._appraisal = np.zeros((4, actions))
        self.values = self._appraisal[VALUE]
        self._here = self._link_count = self._steps = 0
        self._most_nodes = MOST_BYTES // (16 * features + actions + 128)
        self._real = [index for index, feature in enumerate(task.features) if feature.is_real]
        declared = prod(np.inf if each.is_real else each.high - each.low + 1 for each in task.features)
        is_one_label = features == 1 and task.features[0].kind == "category"  # nothing to generalise by
        self._is_committed = settings.categories == "exact" or is_one_label or declared <= FEW_STATES
        self.is_outgrown = False

    def __len__(self) -> int:
        return len(self._numbers)

    def choose(self, state: np.ndarray, allowed: np.ndarray, is_free: bool) -> int:
        node = self._here = self._find(state, allowed, 0.0)
        self._allowed[node] = allowed
        return planning.explore(self._plan, self._nodes, self._links, node, allowed, self._appraisal, self._stream)

    def learn(
        self, action: int, reward: float, state: np.ndarray, allowed: np.ndarray, terminated: bool, truncated: bool
    ) -> None:
        self._steps += 1
        target = NONE if terminated else self._find(state, allowed, self._nodes["value"][self._here])
        if self._link_count == len(self._links):
            self._links = _doubled(self._links)
        self._link_count = planning.learn(
            self._plan, self._nodes, self._links, self._allowed, self._appraisal, self._here, action, reward, target
        )
        self.is_outgrown |= self._link_count >= MOST_LINKS

    def _find(self, state: np.ndarray, allowed: np.ndarray, first_value: float) -> int:
        node = self._numbers.setdefault(state.tobytes(), count := len(self._numbers))
        if node == count:
            if node == len(self._nodes):
                self._templates, self._allowed, self._nodes = map(
                    _doubled, (self._templates, self._allowed, self._nodes)
                )
            self._templates[node], self._allowed[node] = state, allowed
            self._nodes[node] = NONE, first_value, first_value
            self._plan["nodes"] = count + 1
            self.is_outgrown |= count >= self._most_nodes or (count % 32 == 31 and self._is_hopeless(count + 1))
        return node

    def _is_hopeless(self, count: int) -> bool:
        """Whether states recur too seldom to be learnt one by one."""
        if self._is_committed:
            return False
        if count >= 256 and count > self._steps * (0.6 if count < 2048 else 1 / 16):
            return True
        latest = self._templates[count - 32 : count]
        return count < 256 and any(len(np.unique(latest[:, feature])) == 32 for feature in self._real)

    def cut(self) -> None:
        """Each choice is made afresh."""

    def reopen(self) -> None:
        """Tiny weights leave the values as they are, but give way to the first new step, which is worth taking."""
        weights = self._links["weight"][: self._link_count]
        weights[:] = np.maximum(weights * 1e-9, 1e-100)

    def forbid(self, vetoes: Vetoes) -> None:
        strike_vetoed(vetoes, self._templates[: len(self)], self._allowed[: len(self)])

    def _nearest(self, state: np.ndarray) -> int:
        """The state's category; failing that, the one that differs least; or NONE before any is made."""
        if (node := self._numbers.get(state.tobytes(), NONE)) != NONE or not self._numbers:
            return node
        templates = self._templates[: min(len(self), NEIGHBOURS)]
        is_label = [feature.kind == "category" for feature in self._features]
        spans = np.where(is_label, 1, np.maximum(np.ptp(templates, axis=0), 1e-200))
        gaps = np.abs(templates - state) / spans
        return int(np.where(is_label, gaps > 0, gaps).sum(axis=1).argmin())

    def _appraise(self, node: int, allowed: np.ndarray, draw: float = -1.0) -> tuple[int, np.ndarray]:
        appraisal = np.empty_like(self._appraisal)
        return planning.decide(self._plan, self._nodes, self._links, node, allowed, appraisal, draw), appraisal

    def decide(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        return self._appraise(self._nearest(state), allowed, draw)[0]

    def decide_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.decide, states, allowed, draws.tolist()), np.int64, len(states))

    def appraise(self, state: np.ndarray) -> np.ndarray:
        return self._appraise(self._nearest(state), self._allowed[0])[1][VALUE]

    def voices(self, state: np.ndarray) -> tuple[list[Voice], bool]:
        if (node := self._nearest(state)) == NONE:
            return [], False
        category = self._describe(node)
        return [Voice(category, 1.0, category.values)], category.visits > 0 and state.tobytes() in self._numbers

    def categories(self) -> list[Category]:
        return [category for category in map(self._describe, range(len(self))) if category.visits]

    def _describe(self, node: int) -> Category:
        template, allowed = self._templates[node], self._allowed[node]
        appraisal = self._appraise(node, allowed)[1]
        return Category(template, template, template, appraisal[VALUE], allowed, sum(appraisal[WEIGHT].tolist()))

    def arrays(self) -> dict[str, np.ndarray]:
        records = {"nodes": self._nodes[: len(self)], "links": self._links[: self._link_count], "plan": self._plan}
        return {
            **{f"planner.{name}.{key}": rows[key] for name, rows in records.items() for key in rows.dtype.names or ()},
            "planner.templates": self._templates[: len(self)],
            "planner.allowed": self._allowed[: len(self)],
            "planner.progress": np.array([self._steps, self.is_outgrown], np.int64),
        }

    def restore(self, arrays: Arrays) -> None:
        templates = arrays.take("planner.templates", float, (None, len(self._features)))
        self._features.check_batch(templates)
        count, actions = len(templates), len(self.values)
        self._link_count = links = len(arrays.take("planner.links.older", np.int32, (None,)))
        bounds = {
            "link": (NONE, links - 1),
            "older": (NONE, links - 1),
            "action": (0, actions - 1),
            "target": (NONE, count - 1),
            "weight": (1e-100, 2 * planning.MOST_WEIGHT),
            "nodes": (count, count),
            "links": (links, links),
            "cursor": (0, max(count - 1, 0)),
            "discount": (float(self._plan["discount"][0]),) * 2,
            "chance": (0, 1),
        }
        self._nodes, self._links = np.zeros(count + 1, NODE), np.zeros(links + 1, LINK)
        for name, rows in {"nodes": self._nodes[:-1], "links": self._links[:-1], "plan": self._plan}.items():
            for key in rows.dtype.names or ():
                limits = bounds.get(key, (-1e100, 1e100))
                rows[key] = arrays.take(f"planner.{name}.{key}", rows[key].dtype, rows.shape, *limits)
        allowed = arrays.take("planner.allowed", bool, (count, actions))
        self._templates, self._allowed = (np.pad(array, ((0, 1), (0, 0))) for array in (templates, allowed))
        self._numbers = {template.tobytes(): node for node, template in enumerate(templates)}
        self._steps, is_outgrown = arrays.take("planner.progress", np.int64, (2,), low=0).tolist()
        self.is_outgrown = bool(is_outgrown)
        loops = self._links["older"][:-1] >= np.arange(links)
        if len(self._numbers) != count or loops.any() or not allowed.any(axis=1).all():
            raise ValueError("its categories and their links do not fit together")


def _doubled(array: np.ndarray) -> np.ndarray:
    larger = np.zeros((2 * len(array), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
