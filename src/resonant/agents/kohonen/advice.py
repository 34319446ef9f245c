"""Inserted rules: followed at once, tested now and then, and overruled when the agent's own choice does better."""

import math

import numpy as np

from resonant.agents.kohonen.tables import inner, outer
from resonant.rules.table import matches

PATIENCE = 30.0  # stretches after which a rule is tested half as often as it will be
LEAST_DOUBT = 0.05
LEAST_TRIALS = 12.0
REMEMBERED_TRIALS = 400.0  # so that the agent's early blunders do not shield a rule for ever
OVERRULING_SCORE = 3.5  # in standard errors


@outer
def ruling(table: np.ndarray, trust: np.ndarray, state: np.ndarray, allowed: np.ndarray) -> int:
    """The first rule of the table that holds, is allowed and has not been overruled; or -1."""
    row = 0
    while row < len(table):
        rule = trust[table[row]["rule"]]
        if not rule["overruled"] and allowed[rule["action"]] and matches(table, row, state):
            return table[row]["rule"]
        row = table[row]["end"]
    return -1


@inner
def _score(rule: np.void) -> float:
    """By how many standard errors the agent's own choices have beaten the rule."""
    return rule["lead"] * math.sqrt(rule["trials"] / rule["lead_square"]) if rule["lead_square"] > 0 else 0.0


@inner
def doubt(rule: np.void, shortfall: float) -> float:
    """The chance of setting the rule aside for one step: high where play stays poor, low where tests have failed."""
    ripeness = rule["age"] / (rule["age"] + PATIENCE)
    return ripeness * max(LEAST_DOUBT, shortfall**2) * max(0.25, min(1.0, 1 + _score(rule) / 4))


@inner
def judge(rule: np.void, stretch: int, action: int, lead: float) -> None:
    """Record a step to which the rule applied. `lead` is how much better than the rule's action it turned out."""
    rule["age"] += rule["last_stretch"] != stretch
    rule["last_stretch"] = stretch
    if action == rule["action"]:
        rule["uses"] += 1
    elif not math.isnan(lead):
        rule["trials"] = min(rule["trials"] + 1, REMEMBERED_TRIALS)
        rule["lead"] += (lead - rule["lead"]) / rule["trials"]
        rule["lead_square"] += (lead * lead - rule["lead_square"]) / rule["trials"]
        if rule["trials"] >= LEAST_TRIALS and _score(rule) > OVERRULING_SCORE:
            rule["overruled"] = True
