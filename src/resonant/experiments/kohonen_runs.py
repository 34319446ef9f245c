"""One run of Osana's path-finding experiment: train in a maze, read the actor, and then destroy it bit by bit."""

from collections.abc import Iterator
from typing import NamedTuple

from resonant.agents.kohonen import KohonenActorCritic
from resonant.environments.maze import Maze
from resonant.environments.maze_layout import Cell
from resonant.evaluation import evaluate

PUBLISHED, DEFAULT = "published, with\nthe paper's rewards", "default, with\n-1 a step"
DAMAGE = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)  # shares of the neurons destroyed; with none left, play is random
DAMAGE_EPISODES = 4  # at each share; the runs are many, so each needs few


class Job(NamedTuple):
    method: str
    maze: str
    seed: int
    episodes: int


class LearntArea(NamedTuple):
    walls: tuple[int, ...]
    action: int
    radius: float
    neurons: int


class Outcome(NamedTuple):
    lengths: list[int]
    route: list[Cell]  # by the largest areas, after training
    arrived: bool
    areas: list[LearntArea]
    damaged_lengths: list[float]  # for each share of DAMAGE


Results = dict[tuple[str, str], list[Outcome]]  # for each method and maze, every run


def run(job: Job) -> Outcome:
    published = job.method == PUBLISHED
    maze = Maze(job.maze, "paper" if published else "steps")
    agent = KohonenActorCritic(maze, seed=job.seed, preset="paper" if published else None).learn(episodes=job.episodes)
    arrived, route = evaluate(agent, episodes=1).success_rate == 1, list(maze.route)
    if not published:
        return Outcome(agent.history.lengths, route, arrived, [], [])
    areas = [
        LearntArea(tuple(int(spans[0][0]) for _, spans in pair.conditions), pair.action, area.radius, area.neurons)
        for area, pair in agent.actor_map().pairs.items()
    ]
    return Outcome(agent.history.lengths, route, arrived, sorted(areas), list(_damaged_lengths(agent)))


def _damaged_lengths(agent: KohonenActorCritic) -> Iterator[float]:
    """Actions come from recall alone: greedy play would fall back on the critic's Q, which no damage reaches."""
    for before, share in zip((0, *DAMAGE), DAMAGE, strict=False):
        agent.memory.damage((share - before) / (1 - before))
        yield evaluate(agent, episodes=DAMAGE_EPISODES, seed=agent.seed, deterministic=False).lengths.mean()
