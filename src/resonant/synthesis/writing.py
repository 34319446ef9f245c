"""A draft as rules that a person would write: short numbers, plain thresholds, and differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from resonant.rules.rule import Rule, Veto
from resonant.rules.rule_list import RuleList
from resonant.search.digits import shortest
from resonant.spaces.formula import (
    Comparison,
    Condition,
    Constant,
    Formula,
    Operation,
    Test,
    Variable,
    linear,
    rebuilt,
    variables_in,
)
from resonant.synthesis.draft import MOST_TERMS, Draft, Locality, has_constant
from resonant.synthesis.pruning import coefficients, differences, uncertainty, without_idle_rules

FINE, COARSE = 0.005, 0.03  # how far rounding may move a formula, as a share of how much it varies
OFF_CENTRE = 4  # spreads from zero, beyond which a term is written as a departure from its usual value
TRACKING = 0.5  # the mean square of the difference of two such terms, as a share of their variance, at the most
MOST_DIGITS = 3  # of a coefficient


def written(draft: Draft, inputs: np.ndarray, vetoes: Sequence[Veto] = (), slack: float = FINE) -> RuleList:
    """The list that acts as the draft does in these states, to within the slack."""
    draft = without_idle_rules(draft, inputs)
    localities, parts = draft.localities(inputs), draft.terms.task.actions.parts
    tests = [(_test(draft, row, localities[row], slack),) for row in range(draft.tests)]
    actions = draft.choices or [
        tuple(
            _law(draft, row, localities[row], slack, is_category=part.kind == "category")
            for row, part in zip(draft.laws(rule), parts, strict=True)
        )
        for rule in range(draft.rules)
    ]
    return RuleList(draft.terms.task, list(map(Rule, [*tests, ()], actions)), vetoes)


def count_terms(policy: RuleList) -> int:
    """What is added up in its conditions and actions. A threshold is no term, and a difference in brackets is one."""

    def count(node: Any) -> int:
        if isinstance(node, Comparison):
            return count(node.left) + (0 if isinstance(node.right, Constant) else count(node.right))
        return count(node.operands[0]) + 1 if isinstance(node, Operation) and node.operator in "+-" else 1

    actions = [part for rule in policy.rules if isinstance(rule.action, tuple) for part in rule.action]
    return sum(map(count, [*actions, *(test for rule in policy.rules for test in rule.conditions)]))


def without_unused_lets(policy: RuleList) -> RuleList:
    task, lines = policy.task, (policy.rules, tuple(policy.vetoes.lines))
    used, first = variables_in(lines), len(task.features)
    for index in reversed(range(first, len(task.variables))):
        if index in used:
            used |= variables_in(task.lets[index - first])
    places = {old: new for new, old in enumerate(sorted(used | set(range(first))))}

    def moved(node: Any) -> Any:
        if isinstance(node, Condition):
            return node._replace(feature=places[node.feature])
        return Variable(places[node.index]) if isinstance(node, Variable) else node

    lets = rebuilt(tuple(let for index, let in enumerate(task.lets, first) if index in used), moved)
    vetoes = [
        replace(veto, conditions=rebuilt(veto.conditions, moved), actions=_regions(veto, moved)) for veto in lines[1]
    ]
    return RuleList(replace(task, lets=lets), rebuilt(policy.rules, moved), vetoes)


def _regions(veto: Veto, moved: Any) -> tuple[Any, ...]:
    """A `Condition` in a region is on a part of the action, so it stays as it is."""
    return rebuilt(veto.actions, lambda node: node if isinstance(node, Condition) else moved(node))


def _test(draft: Draft, row: int, where: Locality, slack: float) -> Test:
    """With the term that matters most put first, and given the coefficient 1."""
    basis = draft.bases[row]
    if not basis.shape[1]:
        return draft.terms.case(int(np.flatnonzero(draft.weights[row])[0]))
    basis, values = _with_error_first(basis, coefficients(basis, draft.weights[row]), where)
    leading = int(_order(basis, values, where)[0])
    unit = values[leading] or 1.0
    terms, offset = _rounded(draft, basis, values / unit, where, slack * where.scale / abs(unit))
    return Comparison(linear(terms), ">" if unit > 0 else "<", Constant(0.0 - offset))


def _law(draft: Draft, row: int, where: Locality, slack: float, is_category: bool) -> Formula:
    weights, basis, actions = draft.weights[row], draft.bases[row], draft.terms.task.actions
    spread = np.sqrt(max(weights @ where.covariance @ weights, 0))
    spread *= spread > 1e-9 * where.scale  # a constant whose slopes are mere rounding errors needs no more digits
    terms, offset = _rounded(
        draft, *_with_error_first(basis, coefficients(basis, weights), where), where, slack * (spread or where.scale)
    )
    if terms:
        return linear(terms, offset)
    part = (row - draft.tests) % draft.parts
    offset = float(np.clip(offset, actions.low[part], actions.high[part]))
    return Constant(float(round(offset)) if is_category or actions.is_whole[part] else offset)


def _with_error_first(basis: np.ndarray, values: np.ndarray, where: Locality) -> tuple[np.ndarray, np.ndarray]:
    """Where one term tracks another, ``3 * x - 4 * y`` reads better as an error and a rest: ``3 * (x - y) - y``."""
    pairs = differences(basis[:, : basis.shape[1] - has_constant(basis)], values, where, TRACKING)
    for one, other in pairs if np.count_nonzero(basis) < MOST_TERMS else ():
        less, more = sorted((one, other), key=lambda term: abs(values[term]))
        basis, values = basis.copy(), values.copy()
        basis[:, less] -= basis[:, more]
        values[more] += values[less]
        break
    return basis, values


def _order(basis: np.ndarray, values: np.ndarray, where: Locality) -> np.ndarray:
    """The terms other than the constant, by how much they move the formula."""
    slopes = basis.shape[1] - has_constant(basis)
    effects = values**2 * np.diag(basis.T @ where.covariance @ basis)
    return np.argsort(-effects[:slopes], kind="stable")


def _rounded(
    draft: Draft, basis: np.ndarray, values: np.ndarray, where: Locality, error: float
) -> tuple[list[tuple[float, Formula]], float]:
    """Each coefficient in turn gets as few digits as the error allows, and the later ones make up for it."""
    order, freedom, values = _order(basis, values, where), uncertainty(basis, where), values.copy()
    for term in order:
        room = max(float(freedom[term, term]), 1e-300)
        shift = shortest(values[term], error * np.sqrt(room), MOST_DIGITS) - values[term]
        exact, direction = values[term] + shift, freedom[:, term] / room
        values += direction * shift
        freedom -= np.outer(direction, freedom[term])
        values[term] = float(f"{exact:.{MOST_DIGITS}g}")
    terms, offset = [], values[-1] if has_constant(basis) else 0.0
    for term in order:
        column, value = basis[:, term], float(values[term])
        formula, *subtracted = (
            draft.terms.numbers[place] for sign in (1, -1) for place in np.flatnonzero(column == sign)
        )
        mean, spread = where.mean @ column, np.sqrt(max(column @ where.covariance @ column, 0))
        if subtracted:
            pair = (subtracted[0], formula) if value < 0 else (formula, subtracted[0])
            formula, value = Operation("-", pair), abs(value)
        elif has_constant(basis) and abs(mean) > OFF_CENTRE * spread and (len(order) > 1 or value != 1):
            centre = shortest(mean, spread / 2)
            formula = Operation("-" if centre > 0 else "+", (formula, Constant(abs(centre))))
            offset += value * centre
        terms.append((value, formula))
    return [term for term in terms if term[0]], shortest(offset, error)
