"""Inserted rules: followed at once, and overruled when the agent does better without them.

Now and then a whole episode is played unaided. A rule falls in one of two ways: the steps that went against it turned
out better than its own, or unaided episodes beat the advised ones and often went against it. The first finds a bad rule
among good ones; the second works where states look alike, so that single steps say little.
"""

import math

import numpy as np

from resonant.agents.kohonen.tables import inner, outer
from resonant.rules.table import first_trusted

LEAST_TRIALS = 20
REMEMBERED_TRIALS = 400  # so that the agent's early blunders do not shield a rule for ever
LEAST_EPISODES = 5
REMEMBERED_EPISODES = 20
OVERRULING_SCORE = 3.5  # in standard errors
DISSENT = 0.25  # the share of unaided steps that must go against a rule for it to take the blame
STAKE = 0.04  # the share of the range of returns that unaided episodes may cost
FIRST_SHARE, GREATEST_SHARE = 0.1, 0.75  # of episodes that are unaided

# A contest is a pair of tallies. Each rule has one, of its steps' outcomes, and a last one is of episodes' returns.
ADVISED, OWN = range(2)


@outer
def ruling(table: np.ndarray, trust: np.ndarray, state: np.ndarray, allowed: np.ndarray) -> int:
    """The rule that decides here, or -1."""
    return first_trusted(table, trust["action"], trust["overruled"], state, allowed)


@inner
def _add(tally: np.void, value: float, remembered: int) -> None:
    tally["count"] = min(tally["count"] + 1, remembered)
    offset, share = value - tally["mean"], 1 / tally["count"]
    tally["mean"] += share * offset
    tally["variance"] = (1 - share) * (tally["variance"] + share * offset**2)


@inner
def _is_lost(contest: np.ndarray, least: int) -> bool:
    """Whether the agent's own side leads beyond chance, by Welch's test."""
    advised, own = contest[ADVISED], contest[OWN]
    error = math.sqrt(advised["variance"] / advised["count"] + own["variance"] / own["count"])
    return min(advised["count"], own["count"]) >= least and own["mean"] - advised["mean"] > OVERRULING_SCORE * error


@inner
def judge(trust: np.ndarray, contests: np.ndarray, run: np.void, index: int, action: int, error: float) -> None:
    """Record a step to which a rule applied, with the critic's error on it."""
    rule, contest, unaided = trust[index], contests[index], run["unaided"]
    against = action != rule["action"]
    rule["uses"] += not (against or unaided)
    if unaided:
        rule["dissent"] += (against - rule["dissent"]) / LEAST_TRIALS
    _add(contest[OWN if against else ADVISED], error, REMEMBERED_TRIALS)
    # The critic can be misled, so it has no say while advised episodes are about as good as any there have been.
    if run["best"] - contests[-1, ADVISED]["mean"] > STAKE * (run["best"] - run["worst"]):
        rule["overruled"] |= _is_lost(contest, LEAST_TRIALS)


@inner
def review(trust: np.ndarray, contest: np.ndarray, run: np.void, episode_return: float) -> None:
    """Compare unaided episodes with advised ones, and settle which kind comes next."""
    _add(contest[OWN if run["unaided"] else ADVISED], episode_return, REMEMBERED_EPISODES)
    gap, stake = contest[ADVISED]["mean"] - contest[OWN]["mean"], STAKE * (run["best"] - run["worst"])
    share = stake / gap if gap * GREATEST_SHARE > stake else GREATEST_SHARE
    run["credit"] += share if contest[OWN]["count"] else FIRST_SHARE
    run["unaided"] = run["credit"] >= 1
    run["credit"] -= run["unaided"]
    if _is_lost(contest, LEAST_EPISODES):
        for index in range(len(trust)):
            trust[index]["overruled"] |= trust[index]["dissent"] > DISSENT
        contest[ADVISED]["count"] = 0  # the advice that is left starts afresh
