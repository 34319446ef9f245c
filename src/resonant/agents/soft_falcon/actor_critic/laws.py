"""The actor's categories in the rule language: where each prevails, and its law for each part of the action."""

from math import floor, log10

import numpy as np

from resonant.agents.soft_falcon.actor_critic.actor import Actor
from resonant.agents.soft_falcon.describe import conditions_of
from resonant.networks.mixture.passes import CHOICE
from resonant.networks.soft_art.forward import FLAG, NUMBER
from resonant.rules.explanation import Part, centred
from resonant.rules.rule import Rule
from resonant.spaces.formula import Constant, Formula, Operation, Variable, linear
from resonant.spaces.task import Task

SUMMARY = (
    "The laws of the learnt categories are blended, by how well each matches the state.\n"
    "Shown are where each counts most, and the leading terms of the blend, as a linear law there."
)
REACH = 1.5  # standard deviations, within which seven of a category's states in eight lie
MOST_BOUNDS, MOST_TERMS = 4, 8  # in one rule's conditions and in one formula, so that a person can read it
LEAST_SHARE = 0.005  # of a category that an explanation names: any less would read as 0%
LEAST_EFFECT = 0.05  # of a term that is shown, against the formula's largest


def as_rules(task: Task, actor: Actor, outputs: np.ndarray) -> list[Rule]:
    """The weightiest first."""
    rules = [_rule(task, actor, outputs, category) for category in np.argsort(-actor.shares)]
    # A rule with no conditions is the list's ELSE, of which there is one.
    return [rule for rule in rules if rule.conditions] + [rule for rule in rules if not rule.conditions][:1]


def contributions(task: Task, actor: Actor, outputs: np.ndarray, state: np.ndarray, action: np.ndarray) -> list[Part]:
    """Each category's share of the wish. The value of a categorical part is divided among them by activation."""
    activity = actor.activity(actor.network.weights.averaged, actor.inputs.points(state[None]))[:, :, 0].astype(float)
    shares, numbers = activity[:, CHOICE] / activity[:, CHOICE].sum(), outputs["size"] == 0
    wishes = np.tile(action, (len(actor), 1))
    wishes[:, outputs["part"][numbers]] = (outputs["middle"] + outputs["half"] * activity[:, CHOICE + 1 :])[:, numbers]
    parts, is_slight, inputs = [], shares < LEAST_SHARE, actor.inputs.table
    for category in np.flatnonzero(~is_slight).tolist():
        rule, template, middle = _rule(task, actor, outputs, category), actor.templates[category], np.zeros(len(state))
        for each, value in zip(inputs, template, strict=True):
            if each["kind"] == NUMBER or (each["kind"] == FLAG and value > 0.5):
                middle[each["feature"]] = value if each["kind"] == NUMBER else each["code"]
        share = float(shares[category])
        text, wish = centred(task.variables, middle, rule), wishes[category].copy()
        for part in np.unique(outputs["part"][~numbers]):
            own = outputs["part"] == part
            wish[part] = outputs["middle"][own][activity[category, CHOICE + 1 :][own].argmax()]
        parts.append(Part(text, share, share * wishes[category], rule, wish=wish))
    rest = Part("distant categories together", float(shares[is_slight].sum()), shares[is_slight] @ wishes[is_slight])
    return [*parts, rest] if is_slight.any() else parts


def _rule(task: Task, actor: Actor, outputs: np.ndarray, category: int) -> Rule:
    inputs, template, spread = actor.inputs.table, actor.templates[category], actor.spreads[category]
    # Each slope is measured from a round point near the template, so that rounding it moves the law little.
    centre = np.array([_rounded(value, size) for value, size in zip(template, spread, strict=True)])
    slopes = actor.slopes[category]
    heights = actor.heights[category] + slopes @ (centre - template)
    formulas: list[Formula] = []
    for part in range(len(task.actions.parts)):
        own = np.flatnonzero(outputs["part"] == part)
        first = outputs[own[0]]
        if first["size"]:
            formulas.append(Constant(float(outputs["middle"][own[heights[own].argmax()]])))
        else:
            precision = first["half"] / 100 or abs(first["middle"]) / 1e6  # a fixed part keeps a float32's digits
            height = _rounded(first["middle"] + first["half"] * heights[own[0]], precision)
            formulas.append(linear(_terms(inputs, first["half"] * slopes[own[0]], centre, spread), height))
    conditions = conditions_of(task.variables, *_box(len(task.variables), inputs, template, spread))
    return Rule(conditions, tuple(formulas), note=f"{actor.shares[category]:.0%} of recent states")


def _terms(
    inputs: np.ndarray, slopes: np.ndarray, centre: np.ndarray, spread: np.ndarray
) -> list[tuple[float, Formula]]:
    effects = np.abs(slopes) * spread * (inputs["kind"] == NUMBER)
    strongest = np.argsort(-effects)[:MOST_TERMS]
    terms: list[tuple[float, Formula]] = []
    for index in strongest[effects[strongest] > LEAST_EFFECT * effects.max()]:
        term: Formula = Variable(int(inputs["feature"][index]))
        if centre[index]:
            term = Operation("-" if centre[index] > 0 else "+", (term, Constant(float(abs(centre[index])))))
        terms.append((float(f"{slopes[index]:.3g}"), term))
    return terms


def _box(features: int, inputs: np.ndarray, template: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds that most set the category's states apart from all states."""
    lows, highs = np.full(features, -np.inf), np.full(features, np.inf)
    ends = np.array([template - REACH * spread, template + REACH * spread])
    # How far each bound lies inside the same bound for all states, in their standard deviations.
    tightness = REACH + (ends - inputs["mean"]) * inputs["gain"] * [[1], [-1]]
    tightness[:, (inputs["gain"] == 0) | (inputs["kind"] != NUMBER)] = 0
    for place in np.argsort(-tightness, axis=None)[:MOST_BOUNDS]:
        side, index = divmod(place, len(inputs))
        if tightness[side, index] > 0.1:
            (lows, highs)[side][inputs["feature"][index]] = ends[side, index]
    for each, share in zip(inputs, template, strict=True):
        if each["kind"] == FLAG and each["gain"] and share > 0.75:  # a value prevails with three states in four
            lows[each["feature"]] = highs[each["feature"]] = each["code"]
    return lows, highs


def _rounded(value: float, precision: float) -> float:
    """The value, to the first digit of the precision."""
    return round(float(value), -floor(log10(precision))) + 0.0 if precision > 0 else float(value)
