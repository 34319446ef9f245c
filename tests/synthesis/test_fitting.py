import numpy as np
import pytest
from gymnasium.spaces import Box

from resonant.spaces.task import Task
from resonant.synthesis.draft import Draft
from resonant.synthesis.fitting import Examples, fit_lists
from resonant.synthesis.pruning import cut
from resonant.synthesis.terms import Terms
from resonant.synthesis.writing import written

TASK = Task.from_spaces(Box(-1e3, 1e3, (4,), np.float64), Box(-9, 9, (1,)), list("abcd"), ["u"], continuous=True)


def inputs_of(states):
    terms = Terms.of(TASK, states)
    return terms, terms.values(states)


def test_a_known_list_is_recovered_through_its_bounds():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(800, 4))
    states[:, 1] = states[:, 0] + 0.5 * states[:, 1]
    a, b, c, _ = states.T
    actions = np.where(c > 0.5, -4, np.clip(2 + 12 * (a - b), -9, 9))[:, None]
    terms, inputs = inputs_of(states)
    drafts = fit_lists(terms, Examples(inputs, actions), 2, rng)
    best = min((each for each in drafts if abs(each.decide(inputs) - actions).mean() < 0.1), key=lambda each: each.size)
    policy = written(best, inputs, slack=0.02)
    assert list(map(policy.line, policy.rules)) in (
        ["IF c > 0.5 THEN u = -4", "ELSE u = 2 + 12 * (a - b)"],
        ["IF c < 0.5 THEN u = 2 + 12 * (a - b)", "ELSE u = -4"],
    )


def test_a_cut_is_the_best_least_squares_fit_with_one_term_fewer():
    rng = np.random.default_rng(1)
    terms, inputs = inputs_of(rng.normal(size=(500, 4)) @ rng.uniform(0, 1, (4, 4)) + rng.normal(size=(500, 4)) + 1)
    draft = Draft.blank(terms, range(4), 1).with_weights(rng.uniform(0.1, 0.3, 5))
    wanted = inputs @ draft.weights[0]
    fits = [np.delete(inputs, column, axis=1) for column in range(5)]
    best = min((rest @ np.linalg.lstsq(rest, wanted)[0] for rest in fits), key=lambda fit: ((fit - wanted) ** 2).sum())
    assert cut(draft, inputs, 1).decide(inputs)[:, 0] == pytest.approx(best, abs=0.005)


def test_a_feature_far_from_zero_is_centred_so_that_numbers_stay_short():
    terms, inputs = inputs_of(np.random.default_rng(2).normal([330, 0, 0, 0], 2, (500, 4)))
    draft = Draft.blank(terms, [0], 1).with_weights(np.array([-1.2011, 0, 0, 0, 1.2011 * 330 + 1.5]))
    policy = written(draft, inputs)
    assert policy.line(policy.rules[0]) == "ELSE u = 1.5 - 1.2 * (a - 330)"
