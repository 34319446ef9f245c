"""Fitting a short list with linear formulas to examples of what to do. No environment is needed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from resonant.synthesis.draft import MOST_TERMS, Draft, has_constant, locality, varying, whitened
from resonant.synthesis.pruning import cut
from resonant.synthesis.terms import Terms

ROWS = 2000  # that one fit looks at, in a search
MISTAKE = 5.0  # a wrong choice is e^5 times less likely than the right one
TOLERANCE = 0.4  # the error in a numeric action, in half-ranges, beyond which an example counts as an outlier
DECAY = 1e-4  # of whitened weights, which keeps boundaries soft enough to move
RIDGE = 0.01
GLANCE, ITERATIONS = 25, 60  # of L-BFGS, for comparing starts and for the best of them
STEEP = 10  # the spread of a test, in logits, when it is made a gate again
STARTS = 6
MOST_RULES = 6
LONGEST = 40  # terms in all the formulas of several rules: more can be neither read nor refined


class Examples(NamedTuple):
    """Targets are each part's value or, where actions are enumerated, each action's cost from 0 to 1."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def joined(cls, many: list[Examples]) -> Examples:
        return cls(*(None if some[0] is None else np.concatenate(some) for some in zip(*many, strict=True)))  # type: ignore[arg-type]

    def sample(self, count: int, rng: np.random.Generator) -> Examples:
        rows = rng.permutation(len(self.inputs))[:count]
        return Examples(self.inputs[rows], self.targets[rows], None if self.weights is None else self.weights[rows])


def fit_lists(terms: Terms, examples: Examples, max_rules: int, rng: np.random.Generator) -> list[Draft]:
    """Drafts of each number of rules, and of ever fewer terms, for the caller to choose from on other examples."""
    drafts, examples = [], examples.sample(2 * ROWS, rng)
    most = max(sizes_to_try(terms, max_rules), default=max_rules)
    for rules in range(min(most, 1 + terms.task.actions.is_enumerated), most + 1)[-3:]:
        draft = narrowed(fit_list(terms, examples, rules, rng), examples)
        drafts.append(sharpened(draft, examples))
        while (smaller := cut(draft, examples.inputs, max(draft.size // 8, 1), whole_rules=False)) is not draft:
            draft = refit(smaller, examples, GLANCE)[0]
            drafts.append(sharpened(draft, examples))
    return drafts


def sizes_to_try(terms: Terms, max_rules: int) -> list[int]:
    """Numbers of rules. With more than a few, slanted conditions are neither readable nor needed."""
    if not terms.task.actions.is_enumerated:
        width, parts = min(len(terms.numbers) + 1, MOST_TERMS), len(terms.task.actions.parts)
        return [1, *(rules for rules in (2, 3) if rules <= max_rules and (rules * (parts + 1) - 1) * width <= LONGEST)]
    # One rule for each action; and one more, which lets an action be chosen for either of two reasons.
    counts = {min(max_rules, len(terms.task.actions) + more, MOST_RULES) for more in (0, 1)}
    return sorted(counts - {1}) if terms.numbers else []


def fit_list(
    terms: Terms, examples: Examples, rules: int, rng: np.random.Generator, last: Draft | None = None
) -> Draft:
    """The best of several starts. With the `last` fit to similar examples among them, fewer will do."""
    count = 1 if rules == 1 else STARTS if last is None else STARTS // 3
    starts = [_start(terms, examples, rules, rng) for _ in range(count)] + ([last] if last and rules > 1 else [])
    best, _ = min((refit(start, examples, GLANCE) for start in starts), key=lambda fit: fit[1])
    return refit(best, examples)[0]


def narrowed(draft: Draft, examples: Examples) -> Draft:
    """With no formula wider than a finished one may be."""
    while (widest := max(draft.widths, default=0)) > MOST_TERMS:
        draft = refit(cut(draft, examples.inputs, width=max(MOST_TERMS, 2 * widest // 3)), examples, GLANCE)[0]
    return draft


def sharpened(draft: Draft, examples: Examples) -> Draft:
    """Fitted as closely as the examples allow, with boundaries all but hard."""
    return refit(draft, examples, tolerance=TOLERANCE / 4, decay=DECAY / 100)[0]


def distilled(draft: Draft, original: Draft, inputs: np.ndarray) -> Draft:
    """Fitted to act as the original does. A cut refits only its own formula, but rules can make up for each other."""
    if not draft.tests:
        return draft
    steepness = [STEEP / where.scale for where in draft.localities(inputs)[: draft.tests]]
    weights, actions = draft.weights.copy(), original.decide(inputs)
    weights[: draft.tests] *= np.array(steepness)[:, None]
    targets = 1 - np.eye(len(draft.terms.task.actions))[actions] if draft.choices else actions
    return refit(draft.with_weights(weights), Examples(inputs, targets), GLANCE, TOLERANCE / 2, DECAY / 100)[0]


def refit(
    draft: Draft, examples: Examples, iterations: int = ITERATIONS, tolerance: float = TOLERANCE, decay: float = DECAY
) -> tuple[Draft, float]:
    """The draft with the likeliest weights, and its loss, when each test is taken as a logistic gate.

    That is a hierarchical mixture of experts (Jordan and Jacobs, 1994), with Cauchy errors for robustness.
    """
    inputs, targets, tests = examples.inputs, np.ascontiguousarray(examples.targets.T), draft.tests
    shares = np.ones(len(inputs)) if examples.weights is None else examples.weights + 1e-12
    shares, everywhere = shares / shares.sum(), locality(inputs, np.ones(len(inputs)))
    scales = [1.0 if row < tests else draft.half_range(row) for row in range(len(draft.weights))]
    axes = [scale * whitened(basis, everywhere, RIDGE) for scale, basis in zip(scales, draft.bases, strict=True)]
    origin, ends = _origin(draft), np.cumsum([0, *(each.shape[1] for each in axes)])

    def weights_at(point: np.ndarray) -> np.ndarray:
        rows = [each @ point[start:stop] for each, start, stop in zip(axes, ends, ends[1:], strict=False)]
        return origin + np.reshape(rows, origin.shape)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = weights_at(point) @ inputs.T
        gates = expit(values[:tests])
        chances = np.vstack([np.ones(len(inputs)), np.cumprod(1 - gates, axis=0)])
        chances[:tests] *= gates
        likelihoods, slopes = _likelihoods(draft, values[tests:], targets, tolerance)
        joint = chances * likelihoods + 1e-12
        total = joint.sum(axis=0)
        blame = joint * (shares / total)
        values[:tests] = gates * np.cumsum(blame[::-1], axis=0)[::-1][:tests] - blame[:tests]
        values[tests:] = (blame[:, None] * slopes).reshape(-1, len(inputs))
        gradient = np.concatenate([[], *(each.T @ row for each, row in zip(axes, values @ inputs, strict=True))])
        return decay * point @ point / 2 - shares @ np.log(total), decay * point + gradient

    pairs = zip(axes, draft.weights - origin, strict=True)
    start = np.concatenate([[], *(np.linalg.lstsq(each, row)[0] for each, row in pairs)])
    if not len(start):
        return draft, loss(start)[0]
    result = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": iterations})
    return draft.with_weights(weights_at(result.x)), float(result.fun)


def _likelihoods(draft: Draft, values: np.ndarray, targets: np.ndarray, tolerance: float) -> tuple[np.ndarray, ...]:
    """Of each example under each rule, and the slopes of their negative logarithms in each part's value."""
    if draft.choices:
        return np.exp(-MISTAKE * targets[list(draft.choices)]), np.empty((draft.rules, 0, targets.shape[1]))
    low, high = draft.terms.task.actions.low[:, None], draft.terms.task.actions.high[:, None]
    unit = tolerance * np.where(high > low, high - low, 2) / 2
    errors = (values.reshape(draft.rules, draft.parts, -1) - targets) / unit
    errors *= np.where(errors > 0, targets < high, targets > low)  # beyond a bound is as good as at it
    spread = 1 + errors**2
    return 1 / spread.prod(axis=1), 2 * errors / spread / unit


def _origin(draft: Draft) -> np.ndarray:
    """The weights that decay pulls towards: mid-range actions, and a category's test as it is."""
    origin = np.zeros_like(draft.weights)
    for row, basis in enumerate(draft.bases):
        if not basis.shape[1]:
            origin[row] = draft.weights[row]
        elif row >= draft.tests and has_constant(basis):
            origin[row] = draft.weights[row] - draft.swing(row)
    return origin


def _start(terms: Terms, examples: Examples, rules: int, rng: np.random.Generator) -> Draft:
    """Rules with the commoner actions in a random order, or with plain thresholds that part the examples."""
    inputs, choices = examples.inputs, []
    if terms.task.actions.is_enumerated:
        counts = np.bincount(examples.targets.argmin(axis=1), minlength=examples.targets.shape[1]) + 1e-9
        distinct = min(rules, max(int((counts > 1e-3 * len(inputs)).sum()), 1))
        choices = rng.choice(len(counts), rules - distinct, p=counts / counts.sum()).tolist()
        choices += rng.choice(len(counts), distinct, replace=False, p=counts / counts.sum()).tolist()
    columns = _by_relevance(terms, examples)
    draft = Draft.blank(terms, columns, rules, choices)
    cases = range(len(terms.numbers), len(terms) - 1)
    for row in range(rules - 1):
        offered = [*np.flatnonzero(draft.bases[row][:-1].any(axis=1)), *cases]
        if offered and ((column := int(rng.choice(offered))) in cases or not choices):
            draft = split_at(draft, row, column, inputs, rng)
    return draft


def split_at(draft: Draft, row: int, column: int, inputs: np.ndarray, rng: np.random.Generator) -> Draft:
    """The draft with that test set to a category's value, or to a random threshold on a number."""
    weights, values = np.zeros(len(draft.terms)), inputs[:, column]
    if column >= len(draft.terms.numbers):
        weights[[column, -1]] = 40, -20  # so steep that the gate is hard
        return draft.with_row(row, weights, draft.bases[row][:, :0])
    weights[column] = rng.choice([-2, 2]) / (values.std() or 1)
    weights[-1] = -weights[column] * rng.choice(values)
    return draft.with_row(row, weights, draft.bases[row])


def _by_relevance(terms: Terms, examples: Examples) -> list[int]:
    """The numbers that vary, those first that go most with a target."""
    columns = varying(terms, examples.inputs)
    inputs, targets = (rows - rows.mean(axis=0) for rows in (examples.inputs[:, columns], examples.targets))
    correlations = (inputs / inputs.std(axis=0)).T @ (targets / (targets.std(axis=0) + 1e-30))
    return [columns[place] for place in np.argsort(-abs(correlations).max(axis=1), kind="stable")]
