"""FusionART and Falcon beside artlib, in CPU time on one thread: python benchmarks/art_peers.py"""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import artlib
import gymnasium
import numpy as np
from artlib.optimized.backends.cpp.FuzzyART import FuzzyART as CompiledFuzzyART

import resonant
from resonant import Channel, FusionART

CHOICE = 0.1
# How far the samples spread, and the vigilance, for about 100, 1,000 and 10,000 categories. Below a vigilance of 0.5
# the two libraries would differ, as artlib's uncommitted node does not compete.
CASES = ((0.545, 0.51), (0.65, 0.51), (1.0, 0.79))
MINEFIELD_EPISODES = 100  # artlib slows down as it learns, and already takes seconds over these


class Row(NamedTuple):
    measure: str
    ours: float
    theirs: float
    unit: str
    ratio: float  # above 1 where we are faster


def race(name: str, ours: Callable[[], int], theirs: Callable[[], int], unit: str, rounds: int = 3) -> Row:
    """Each side's best rate, taking turns so that both meet the same machine. A side returns the work that it did."""
    best = [0.0, 0.0]
    for _ in range(rounds):
        for side, job in enumerate((ours, theirs)):
            start, work = time.process_time(), job()
            while time.process_time() - start < 0.1:
                work += job()
            best[side] = max(best[side], work / (time.process_time() - start))
    return Row(name, best[0], best[1], unit, best[0] / best[1])


def coded(samples: np.ndarray) -> np.ndarray:
    return np.hstack([samples, 1 - samples])


def against_fuzzy_art(spread: float, vigilance: float) -> Iterator[Row]:
    random = np.random.default_rng(0)
    samples, queries = spread * random.random((20_000, 16)), spread * random.random((3_000, 16))
    their_samples, their_queries = coded(samples), coded(queries)
    ours, theirs = FusionART([Channel(16)]), CompiledFuzzyART(rho=vigilance, alpha=CHOICE, beta=1.0)

    def fit_ours() -> int:
        nonlocal ours
        ours = FusionART([Channel(16, vigilance=vigilance, choice=CHOICE)]).partial_fit([samples])
        return len(samples)

    fit_ours()
    size = f"{ours.n_categories:,} categories"
    rounds = 1 if ours.n_categories > 5_000 else 3
    fit_theirs = lambda: len(theirs.fit(their_samples).labels_)  # noqa: E731
    yield race(f"FusionART fit, {size}, against C++ FuzzyART", fit_ours, fit_theirs, "samples/s", rounds)
    if not np.array_equal(ours.predict([queries]), theirs.predict(their_queries)):
        raise AssertionError(f"the two libraries disagree at {size}, so their times cannot be compared")
    yield race(
        f"FusionART predict, {size}, against C++ FuzzyART",
        lambda: len(ours.predict([queries])),
        lambda: len(theirs.predict(their_queries)),
        "samples/s",
    )


def fuzzy_modules(*vigilances: float) -> list[Any]:
    return [artlib.FuzzyART(rho=vigilance, alpha=CHOICE, beta=1.0) for vigilance in vigilances]


def against_fusion_art() -> Iterator[Row]:
    parts = np.split(np.random.default_rng(0).random((600, 16)), 2, axis=1)
    joined = np.hstack([coded(part) for part in parts])
    channels = [Channel(8, vigilance=0.7, choice=CHOICE, contribution=0.5)] * 2
    ours, theirs = (
        FusionART(channels).partial_fit(parts),
        artlib.FusionART(fuzzy_modules(0.7, 0.7), [0.5, 0.5], [16, 16]),
    )
    size = f"{ours.n_categories:,} categories"
    yield race(
        f"FusionART fit, {size}, against artlib's FusionART",
        lambda: len(FusionART(channels).learn(parts)),
        lambda: len(theirs.fit(joined).labels_),
        "samples/s",
        rounds=1,
    )
    yield race(
        f"FusionART predict, {size}, against artlib's FusionART",
        lambda: len(ours.predict(parts)),
        lambda: len(theirs.predict(joined)),
        "samples/s",
        rounds=1,
    )


def train_td_falcon() -> int:
    """artlib's TD_FALCON on the minefield, epsilon-greedy, learning after each episode as its interface has it."""
    env, random, steps = gymnasium.make("resonant/Minefield-v0"), np.random.default_rng(0), 0
    agent = artlib.TD_FALCON(*fuzzy_modules(0.8, 0.99, 0.9), channel_dims=[26, 10, 2], td_alpha=0.5, td_lambda=0.9)
    for module, size in zip(agent.fusion_art.modules, (13, 5, 1), strict=True):
        module.prepare_data(np.array([np.zeros(size), np.ones(size)]))  # shows it the bounds
    moves = np.eye(5)
    for episode in range(MINEFIELD_EPISODES):
        (observation, info), done = env.reset(seed=episode), False
        states, actions, rewards = [], [], []
        while not done:
            state = np.append(observation["sonar"], np.eye(8)[observation["bearing"]])
            states.append(np.append(state, 1 - state))
            allowed = np.flatnonzero(info["action_mask"])
            if episode == 0 or random.random() < 0.5 - 0.001 * episode:
                action = random.choice(allowed)
            else:
                action = agent.get_action(states[-1], moves[allowed]).argmax()
            observation, reward, terminated, truncated, info = env.step(action)
            actions.append(moves[action])
            rewards.append([reward])
            done, steps = terminated or truncated, steps + 1
        lesson = np.array(states), coded(np.array(actions)), coded(np.array(rewards))
        if len(states) > 1:
            agent.partial_fit(*lesson)
        agent.partial_fit(*(part[-1:] for part in lesson))  # the step that ends an episode is a lesson of its own
    return steps


def against_td_falcon() -> Row:
    def train() -> int:
        agent = resonant.Falcon("resonant/Minefield-v0", seed=0, exploration="epsilon-greedy")
        return agent.learn(episodes=MINEFIELD_EPISODES).steps

    train()
    name = f"Falcon, first {MINEFIELD_EPISODES} minefield episodes, against artlib's TD_FALCON"
    return race(name, train, train_td_falcon, "steps/s", rounds=1)


def measure() -> list[Row]:
    rows = [row for case in CASES for row in against_fuzzy_art(*case)]
    return [*rows, *against_fusion_art(), against_td_falcon()]


if __name__ == "__main__":
    for row in measure():
        print(f"{row.measure:<70}{row.ours:>13,.0f}{row.theirs:>11,.0f} {row.unit:<10}{row.ratio:>9,.1f}x")
