"""The Falcon agent: it holds the network, and hands it to the kernels."""

from typing import Any

import numpy as np

from resonant.agents.agent import Agent
from resonant.agents.falcon import choice, describe, learning, network
from resonant.agents.falcon.codes import rebuild
from resonant.agents.falcon.network import BOX, KEY, LEAST, MOST, USED, VISITS, Network, new_search
from resonant.agents.falcon.nodes import NO_NODE, OVERRULED, Node, warns
from resonant.agents.falcon.settings import FalconSettings
from resonant.compiled import Pinned
from resonant.experience.transitions import WATCHED, Transition
from resonant.networks.fusion_art.equations import NONE
from resonant.rules.explanation import Explanation
from resonant.rules.printer import format_rule
from resonant.rules.rule import Rule
from resonant.spaces.features import MAX_MAGNITUDE
from resonant.spaces.formula import uses_past
from resonant.spaces.task import Task
from resonant.storage.arrays import Arrays, Saved, columns

LARGEST_VALUE = 1e6 * MAX_MAGNITUDE  # above the largest reward, paid for ever at the largest discount
NO_PLAN = None, None, NONE

_choose, _decide, _update = Pinned(choice.choose), Pinned(choice.decide), Pinned(learning.update)


def _is_same(one: np.ndarray, other: np.ndarray) -> bool:
    return one is other or one.tobytes() == other.tobytes()


class Falcon(Agent[FalconSettings]):
    """TD-FALCON: a fusion ART network whose codes each tie a box of states to an action and its value."""

    name = "falcon"
    settings_type = FalconSettings
    _net: Network
    _planned: tuple[Any, Any, int]  # a state, its mask, and the action that the last update chose for them

    @property
    def n_codes(self) -> int:
        return int(self._net.progress["count"][0])

    def reset_exploration(self) -> None:
        """Put epsilon and the temperature back to their first values. Adaptive exploration has no schedule."""
        self._net.progress["episodes"] = 0

    def _build(self) -> None:
        progress = np.zeros(1, (np.record, network.PROGRESS))
        progress[["high", "idle", "features"]] = 1, -np.inf, len(self.task.variables)
        parameters = network.parameters(self.settings, list(self.task.variables))
        self._net = Network(np.zeros((BOX, 0)), np.zeros(0, network.RANGE), parameters, progress)
        self._add_features(len(self.task.variables))
        self._make_room()

    def _add_features(self, count: int) -> None:
        """The last features are new. A code ignores them until it next learns, so every decision stays as it was."""
        added = list(self.task.variables)[len(self._net.ranges) :]
        unmet = [(np.inf, -np.inf, network.is_discrete(feature)) for feature in added]
        ranges = np.append(self._net.ranges, np.array(unmet, network.RANGE))
        sides = np.tile([[np.inf], [-np.inf]], (count, self._net.codes.shape[1]))
        self._net = self._net._replace(codes=np.vstack([self._net.codes, sides]), ranges=ranges)
        self._rules_changed()

    def _make_room(self) -> None:
        """Space for as many codes again, and one."""
        codes = np.pad(self._net.codes[:, : self.n_codes], ((0, 0), (0, self.n_codes + 1)))
        self._net = self._net._replace(codes=codes)
        self._search = new_search(self._net, len(self.task.actions))

    # Acting and learning

    def _choose(self, state: np.ndarray, allowed: np.ndarray) -> int:
        (planned_state, planned_allowed, action), self._planned = self._planned, NO_PLAN
        if action == NONE or not (_is_same(state, planned_state) and _is_same(allowed, planned_allowed)):
            node = self._node(state, allowed)[1]
            action = _choose.call(self._net, self._search, self._stream, state, allowed, node)[0]
        return action

    def _update(self, step: Transition) -> None:
        if step.origin == WATCHED:  # others' arrays may have any layout
            step = Transition._make(part.copy() if isinstance(part, np.ndarray) else part for part in step)
        rule, node, next_node = NONE, NO_NODE, NO_NODE
        if not self._advice.decides:
            rule, node = self._node(step.state, step.allowed)
            next_node = self._node(step.next_state, step.next_allowed)[1]
        action, count, dissent, widened = _update.call(self._net, self._search, self._stream, step, node, next_node)
        self._planned = step.next_state, step.next_allowed, action
        if rule != NONE:
            record = self._advice.records[rule]
            record["uses"] += step.action == node.action
            record["matches"], record["dissent"], record["overruled"] = 1, dissent, dissent > OVERRULED
        if widened and self._stated:
            self._place_advice()
        if count == len(self._search.extents):
            self._make_room()

    def _cut(self) -> None:
        self._planned = NO_PLAN

    def _greedy(self, state: np.ndarray, allowed: np.ndarray, draw: float) -> int:
        # A search of its own, as several threads may decide at once; copies, as the arrays may have any layout.
        search = new_search(self._net, len(allowed))
        return _decide.call(self._net, search, state.copy(), allowed.copy(), self._node(state, allowed)[1], draw)

    def _greedy_many(self, states: np.ndarray, allowed: np.ndarray, draws: np.ndarray) -> np.ndarray:
        if self._advice.rules and not self._advice.decides:
            return np.fromiter(map(self._greedy, states, allowed, draws), np.int64)
        return choice.decide_many(self._net, new_search(self._net, allowed.shape[1]), states, allowed, draws)

    def _values(self, state: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        search = new_search(self._net, len(allowed))
        choice.assess(self._net, search, state.copy(), allowed.copy(), self._node(state, allowed)[1], False)
        return search.scores

    # Rules in and out

    def _check_rules(self, task: Task, rules: list[Rule]) -> None:
        may_be_nodes = self.settings.advice == "nodes" or any(rule.q is not None for rule in rules)
        if may_be_nodes and uses_past(tuple(rules)):
            raise ValueError("a rule that Falcon weighs as a node sees only the state; name its past with a LET line")

    def _rules_changed(self) -> None:
        self._stated = {rule.q for rule in self._advice.rules if rule.q is not None}
        self._place_advice()
        self._cut()

    def _place_advice(self) -> None:
        """Only as a node can a rule warn against its action. Whether it does depends on the range of values."""
        decides = self.settings.advice == "trials" and not any(warns(self._net, q) for q in self._stated)
        if decides != self._advice.decides:
            self._advice.decides = decides
            self._advice.refresh()

    def _node(self, state: np.ndarray, allowed: np.ndarray) -> tuple[int, Node]:
        """The number of the inserted rule that weighs in here, or NONE, and its node."""
        number, action = (NONE, NONE) if self._advice.decides else self._advice.first(state, allowed)
        if number == NONE:
            return NONE, NO_NODE
        rule, record = self._advice.rules[number], self._advice.records[number]
        dissent = float(record["dissent"] / max(record["matches"], 1))
        return number, Node(action, np.nan if rule.q is None else float(rule.q), dissent)

    @property
    def _actions(self) -> np.ndarray:
        """Each code's action; one past the last for a code that has lost it."""
        return self._net.codes[KEY, : self.n_codes].astype(np.int64) % (len(self.task.actions) + 1)

    def _learnt_rules(self) -> tuple[list[Rule], str]:
        actions, order = self._actions, np.argsort(-self._net.codes[VISITS, : self.n_codes], kind="stable")
        order = order[actions[order] < len(self.task.actions)]
        how = "Learnt codes compete: the one that fits a state most tightly gives its action's Q, and the best Q wins."
        return [describe.as_rule(self.task, self._net, code, int(actions[code])) for code in order], how

    def _explain_learnt(self, state: np.ndarray, allowed: np.ndarray) -> Explanation:
        rule, node = self._node(state, allowed)
        advice = "" if rule == NONE else format_rule(self.task, self._advice.rules[rule])
        return describe.explain(self.task, self._net, state, allowed, node, advice)

    # Saving

    def _saved(self) -> dict[str, Saved]:
        codes, ranges, count = self._net.codes[:, : self.n_codes], self._net.ranges, self.n_codes
        value = -LARGEST_VALUE, LARGEST_VALUE
        bounds = dict.fromkeys(dict(network.PROGRESS), (0.0, LARGEST_VALUE))
        bounds |= {"low": value, "idle": (-np.inf, value[1]), "count": (count, count), "features": (1, len(ranges))}
        return {
            "codes.action": Saved(self._actions, 0, len(self.task.actions)),
            "codes.low": Saved(codes[BOX::2], -MAX_MAGNITUDE, np.inf),
            "codes.high": Saved(codes[BOX + 1 :: 2], -np.inf, MAX_MAGNITUDE),
            "codes.value_low": Saved(codes[LEAST], *value),
            "codes.value_high": Saved(codes[MOST], *value),
            "codes.visits": Saved(codes[VISITS], low=1),
            "codes.last_used": Saved(codes[USED], low=0),
            "features.low": Saved(ranges["low"], -MAX_MAGNITUDE, np.inf),
            "features.high": Saved(ranges["high"], -np.inf, MAX_MAGNITUDE),
            **columns("progress", self._net.progress, **bounds),
        }

    def _restore(self, arrays: Arrays) -> None:
        progress = self._net.progress[0]
        progress.count = arrays.rows("codes.action")
        self._net = self._net._replace(codes=np.zeros((len(self._net.codes), progress.count)))
        arrays.fill(saved := self._saved())
        low, high, ranges = saved["codes.low"].array.T, saved["codes.high"].array.T, self._net.ranges
        is_unmet = (low - high == np.inf) & (np.arange(len(ranges)) >= progress.features)
        if not (is_unmet | ((ranges["low"] <= low) & (low <= high) & (high <= ranges["high"]))).all():
            raise ValueError("a code's box is inside out, or outside the features' ranges")
        if not progress.low < progress.high:
            raise ValueError("the range of values is empty")
        parameters = network.parameters(self.settings, list(self.task.variables)[: progress.features])
        self._net = self._net._replace(parameters=parameters)
        self._make_room()
        rebuild(self._net, saved["codes.action"].array, len(self.task.actions))
        self._rules_changed()
