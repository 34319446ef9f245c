"""Adding a rule for an exception: beyond some threshold, act flat out."""

from __future__ import annotations

import numpy as np

from resonant.search.budget import Budget
from resonant.search.race import FEWEST
from resonant.synthesis.climbing import Candidate, Workshop
from resonant.synthesis.draft import Draft, settings, varying
from resonant.synthesis.shrinking import best_of

FEWEST_TRIALS, MOST_TRIALS = 8, 64  # exceptions to race; fewer would seldom include a good one
RAREST, COMMONEST = 0.005, 0.3  # the share of the states that an exception may cover


def with_exception(workshop: Workshop, start: Candidate, budget: Budget) -> Candidate:
    """With the best of some random exceptions as its first rule, if that does better."""
    arena, draft = workshop.arena, start.draft
    trials = int(min(budget.left / arena.longest / (1 if arena.is_deterministic else 2 * FEWEST), MOST_TRIALS))
    if draft is None or trials < FEWEST_TRIALS:
        return start
    columns = sorted(set(varying(draft.terms, start.inputs)) - set(settings(draft.terms, start.inputs)))
    if not columns:
        return start
    drafts = [_excepted(draft, start.inputs, int(arena.rng.choice(columns)), arena.rng) for _ in range(trials)]
    return best_of(workshop, [start, *(workshop.candidate(each, start.inputs) for each in drafts)], budget)[0]


def _excepted(draft: Draft, inputs: np.ndarray, column: int, rng: np.random.Generator) -> Draft:
    actions, identity, tests = draft.terms.task.actions, np.eye(len(draft.terms)), draft.tests
    test = rng.choice([-1, 1]) * identity[column]
    values, share = inputs @ test, np.exp(rng.uniform(np.log(RAREST), np.log(COMMONEST)))
    edge = np.quantile(values, 1 - share)
    test[-1] = -(edge + values[values < edge].max(initial=edge - values.std())) / 2  # between two states
    # One part goes to a bound, and the others act as in the ELSE.
    laws, bases = draft.weights[draft.laws(tests)], [draft.bases[row] for row in draft.laws(tests)]
    if draft.parts:
        part = rng.integers(draft.parts)
        laws[part], bases[part] = rng.choice([actions.low[part], actions.high[part]]) * identity[-1], identity[:, -1:]
    return Draft(
        draft.terms,
        np.vstack([test, draft.weights[:tests], laws, draft.weights[tests:]]),
        (identity[:, [column, -1]], *draft.bases[:tests], *bases, *draft.bases[tests:]),
        (int(rng.integers(len(actions))), *draft.choices) if draft.choices else (),
    )
