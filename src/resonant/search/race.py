"""Telling better players from worse, on the same fresh episodes and on as few as will do."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from resonant.experience.runner import Episode
from resonant.search.arena import Arena, Player
from resonant.search.budget import Budget, Exhausted

OUT = 2.5  # standard errors behind the leader, at which a player drops out
FEWEST = 3  # episodes on which anyone is dropped
REPEATS, REPEATED_STEPS = 8, 150  # so many episodes, or steps of them, must be alike in a deterministic task
TIED = 100  # episodes without any difference, after which one is rarer than 3%, at 95% confidence
SCORED = 1000  # episodes, at the most, for a final score
MOST = 2000  # episodes; more would tell apart only what does not matter


def race(arena: Arena, players: Sequence[Player], budget: Budget, handicaps: Sequence[float] = ()) -> np.ndarray:
    """Each player's returns, one column for each episode, and NaN once it has dropped out.

    Handicaps are taken off the returns for the comparison alone.
    """
    returns, running = np.empty((len(players), 0)), np.arange(len(players))
    count, offsets = 1, np.array(handicaps or [0.0] * len(players))[:, None]
    while count:
        before, columns = arena.meter.steps, np.full((len(players), count), np.nan)
        table = arena.table([players[index] for index in running.tolist()], arena.seeds(count))
        columns[running] = [[episode.total for episode in row] for row in table]
        returns = np.hstack([returns, columns])
        cost = (arena.meter.steps - before) / count / len(running)
        if returns.shape[1] >= FEWEST:
            scores = (returns - offsets)[running]
            lags = scores[scores.mean(axis=1).argmax()] - scores
            # A small steady lag says little while one failure of the leader's, not yet seen, would outweigh it.
            is_out = lags.mean(axis=1) > OUT * standard_error(lags) + arena.stake / returns.shape[1]
            running = running[~is_out]
        played = returns.shape[1]
        if (
            arena.is_deterministic
            or len(running) == 1
            or (played >= TIED and not np.ptp(returns[running], axis=0).any())
        ):
            break
        count = int(min(max(played // 2, 2), MOST - played, max(budget.left / (cost * len(running)) + 0.5, 2 - played)))
    return returns


def common_episodes(arena: Arena, players: Sequence[Player]) -> list[list[Episode]]:
    """As many fresh episodes as the arena's limit lets everyone play."""
    rows: list[list[Episode]] = [[] for _ in players]
    first, count = arena.meter.steps, 1
    with suppress(Exhausted):
        while count:
            table = arena.table(players, arena.seeds(count))
            rows = [row + more for row, more in zip(rows, table, strict=True)]
            played, most = len(rows[0]), FEWEST if arena.is_deterministic else SCORED
            affordable = arena.limit.left * played / (arena.meter.steps - first)
            count = int(min(played, most - played, max(affordable / 2, affordable >= 1)))
    return rows


def repeats(arena: Arena, new_player: Callable[[], Player]) -> list[Episode]:
    """Episodes of the same play on different seeds, which tell the arena whether its task is deterministic."""
    episodes: list[Episode] = []
    is_same = True
    while is_same and len(episodes) < REPEATS and sum(len(each.rewards) for each in episodes[1:]) < REPEATED_STEPS:
        episodes += arena.table([new_player()], arena.seeds(1))[0]
        is_same = episodes[0].rewards == episodes[-1].rewards and np.array_equal(
            episodes[0].states, episodes[-1].states
        )
    arena.is_deterministic = is_same
    return episodes


def ranking(returns: np.ndarray, handicaps: Sequence[float] = ()) -> list[int]:
    """The players of a race, best first: by how long they stayed in it, and then by their mean."""
    means = np.nanmean(returns, axis=1) - np.array(handicaps or 0.0)
    return np.lexsort((-means, np.isnan(returns).sum(axis=1))).tolist()


def standard_error(differences: np.ndarray) -> np.ndarray:
    """Of the mean along the last axis."""
    return differences.std(axis=-1) / np.sqrt(max(differences.shape[-1] - 1, 1))
