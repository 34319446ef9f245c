"""Random tasks, rule lists and states that sit on their boundaries."""

import numpy as np
from gymnasium import spaces

from resonant import RuleList
from resonant.rules.rule import Condition, Rule, Veto
from resonant.spaces.task import Task

AWKWARD_NAMES = [
    *("two words", "IF", "then", "and", "inf", "in", "Q", "task", "1", "-2.5", "a-b", "a b", "a_b", "größe", "角度"),
    *('say "hi"', "it's", "back\\", "line\nbreak", "cr\rlf", "\u2028x", "nul\0", "#hash", "<b>&amp;</b>", "{0}", "%s"),
    *("*/ int evil; /*", "??/", '"""\nraise SystemExit', "coding: utf-7", "\u202eflip", "\ud800", "features", "NULL"),
]
ACTION_SPACES = [
    spaces.Discrete(4),
    spaces.Discrete(3, start=-1),
    spaces.Box(-2, 2, (1,)),
    spaces.Box(-1, 1, (2,), np.float64),
    spaces.MultiDiscrete([2, 3], start=[0, 5]),
    spaces.Dict(gear=spaces.Discrete(2), pedal=spaces.Box(0, 1, ())),
]
NARROW = (spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(6, start=-2), spaces.Discrete(3))
WIDE = (spaces.Box(-5, 5, (1,), np.float64), spaces.Box(0, 9, (1,), np.int64))


def random_list(seed):
    rng = np.random.default_rng(seed)

    def names(count):
        return [AWKWARD_NAMES[index] for index in rng.permutation(len(AWKWARD_NAMES))[:count]]

    wide, action_space = seed // 6 % 2, ACTION_SPACES[seed % 6]
    features = dict.fromkeys(names(6 if wide else 4), ())
    features[list(features)[3]] = names(3)
    action_names = names(action_space.n if seed % 6 < 2 else 1 if seed % 6 == 2 else 2)
    task = Task.from_spaces(spaces.Tuple(NARROW + WIDE * wide), action_space, features, action_names, 4)

    def conditions(least):
        chosen = rng.permutation(len(features))[: rng.integers(least, 4)].tolist()
        return tuple(Condition(index, _spans(task.features[index], rng)) for index in chosen)

    count = len(task.actions)
    rules = [Rule(conditions(1), int(rng.integers(count)), rng.choice([None, 0.25]), *names(1)) for _ in range(12)]
    if seed % 5:
        rules.insert(rng.integers(8, 13), Rule((), int(rng.integers(count))))
    vetoes = [Veto(conditions(1), tuple(sorted(rng.permutation(count)[: rng.integers(1, 3)].tolist()))) for _ in "ab"]
    return RuleList(task, rules, vetoes, note=" ".join(names(8)))


def _spans(feature, rng):
    if feature.is_real:  # round numbers and their neighbours, and numbers that single precision cannot hold
        kind = np.dtype(feature.kind).type
        ends = [kind(round(rng.normal(), rng.integers(3)) * 10.0 ** rng.choice([0, 0, 0, -9, 20])) for _ in range(4)]
        ends = [
            float(rng.choice([end, np.nextafter(end, kind(rng.choice([-1e30, 1e30]))), rng.normal()])) for end in ends
        ]
    else:
        ends = rng.integers(feature.low, feature.high + 1, 4).astype(float).tolist()
    a, b, c, d = sorted(ends)
    return [((a, np.inf),), ((-np.inf, d),), ((a, d),), ((b, b),), ((a, b), (c, d)), ((-np.inf, a), (d, np.inf))][
        rng.integers(6)
    ]


def boundary_states(rules, count, seed=0):
    """States whose every value is a bound of some rule, next to one, or random; and masks that allow something."""
    rng, columns = np.random.default_rng(seed), []
    conditions = [condition for rule in (*rules.rules, *rules.vetoes.lines) for condition in rule.conditions]
    for index, feature in enumerate(rules.task.features):
        if feature.is_real:
            ends = [end for at, spans in conditions if at == index for span in spans for end in span if abs(end) < 1e30]
            ends = np.array([0, *ends, *rng.normal(size=4)], feature.kind)
            values = np.concatenate([ends, np.nextafter(ends, np.inf), np.nextafter(ends, -np.inf)])
        else:
            values = np.arange(feature.low, feature.high + 1)
        columns.append(rng.choice(values, count).astype(float))
    return np.column_stack(columns), rng.random((count, len(rules.task.actions))) < 0.8


def decisions(rules, states, masks):
    """What the language's definition says, in plain NumPy; -1 where nothing decides."""

    def holds(rule):
        everywhere = np.ones(len(states), bool)
        for index, spans in rule.conditions:
            everywhere &= np.any(
                [(low <= states[:, index]) & (states[:, index] <= high) for low, high in spans], axis=0
            )
        return everywhere

    allowed, chosen = masks.copy(), np.full(len(states), -1)
    for veto in rules.vetoes.lines:
        allowed[np.ix_(holds(veto), veto.actions)] = False
    for rule in rules.rules:
        chosen[(chosen < 0) & holds(rule) & allowed[:, rule.action]] = rule.action
    if any(not rule.conditions for rule in rules.rules):
        chosen = np.where((chosen < 0) & allowed.any(axis=1), allowed.argmax(axis=1), chosen)
    return chosen
