"""What good, partial, mediocre and wrong advice does to learning, beside learning from scratch.

python benchmarks/advice.py [--agent NAME]... [--task NAME]... [--seeds N]

Play is scored as the share of the way from random actions to what the good rules get alone.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import resonant
from resonant.agents import agent_type
from resonant.evaluation import random_play
from resonant.experience.environments import opened
from resonant.experience.runner import Runner
from resonant.parallel import run_all

EXAMPLES = Path(__file__).parents[1] / "examples"


class Case(NamedTuple):
    env: str
    steps: int
    test_episodes: int
    advice: dict[str, Path | str]


def examples(task: str, mediocre: str) -> dict[str, Path | str]:
    """Mediocre rules always apply, and are right more often than not."""
    good, partial, wrong = (EXAMPLES / f"{task}{kind}.rules" for kind in ("", "_partial", "_wrong"))
    return {"none": "", "good": good, "partial": partial, "mediocre": mediocre, "wrong": wrong}


FOLLOW_POLE = "IF pole_velocity > 0 THEN push_right\nELSE push_left"
IGNORE_MINES = """
    IF bearing = ahead THEN forward
    IF bearing = ahead_left THEN forward_left
    IF bearing = ahead_right THEN forward_right
    IF bearing IN (left, behind_left) THEN left
    ELSE right"""
BASIC_STRATEGY = """
    IF usable_ace = 1 AND player_sum <= 17 THEN hit
    IF player_sum >= 17 THEN stick
    IF player_sum >= 13 AND 2 <= dealer_card <= 6 THEN stick
    ELSE hit"""
CASES = {
    "cartpole": Case("CartPole-v1", 20_000, 20, examples("cartpole", FOLLOW_POLE)),
    "minefield": Case("minefield", 30_000, 1000, examples("minefield", IGNORE_MINES)),
    "blackjack": Case("Blackjack-v1", 40_000, 5000, {"good": BASIC_STRATEGY}),  # luck is thrice the rules' lead
}
AGENTS = {"soft-falcon": list(CASES), "falcon": ["minefield"], "kohonen": ["cartpole"]}
LONGER = {"kohonen": 5}  # it learns only from its own play, and so needs more steps


def run(job: tuple[str, str, str, int]) -> tuple[np.ndarray, list[float]]:
    """The sum and count of training returns in each twentieth; then the greedy return, and the rules overruled."""
    name, task, kind, seed = job
    case = CASES[task]
    agent = agent_type(name)(case.env, seed=seed).insert_rules(case.advice[kind])
    history = agent.learn(case.steps * LONGER.get(name, 1)).history
    twentieths = (np.cumsum(history.lengths) - 1) * 20 // agent.steps
    sums = np.array([np.bincount(twentieths, history.returns, 20), np.bincount(twentieths, minlength=20)])
    overruled = [each.overruled for each in agent.standings()]
    return sums, [resonant.evaluate(agent, episodes=case.test_episodes, seed=seed).mean, sum(overruled), len(overruled)]


def report(name: str, task: str, seeds: range, jobs: int | None) -> None:
    case = CASES[task]
    good, count = resonant.RuleList.adopt(case.advice["good"], agent_type(name)(case.env).task), 10 * case.test_episodes
    with opened(good) as env:
        floor = random_play(good, Runner(good.task, env), 0, (count, count), 0.1 * count).mean
    lead = resonant.evaluate(good, episodes=count, seed=0).mean - floor
    for kind in case.advice:
        sums, ends = zip(*run_all(run, [(name, task, kind, seed) for seed in seeds], jobs=jobs), strict=True)
        (totals, counts), (greedy, overruled, rules) = np.sum(sums, axis=0), np.mean(ends, axis=0)
        returns = totals.sum() / counts.sum(), (totals / counts).min(), greedy
        cells = " | ".join(f"{(each - floor) / lead:.0%}" for each in returns)
        print(f"| {name} | {task} | {kind} | {cells} | {overruled:.1f} of {rules:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agent", action="append", choices=resonant.agents.AGENTS)
    parser.add_argument("--task", action="append", choices=CASES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    print("| Agent | Task | Advice | In training | Worst twentieth | At the end | Overruled |\n" + "|---" * 7 + "|")
    for name in options.agent or AGENTS:
        for task in options.task or AGENTS.get(name, CASES):
            report(name, task, range(options.first_seed, options.first_seed + options.seeds), options.jobs)


if __name__ == "__main__":
    main()
