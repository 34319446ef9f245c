"""What good, partial and wrong advice does to learning, beside learning from scratch.

python benchmarks/advice.py [--agent NAME]... [--task NAME]... [--seeds N]

Play is scored as the share of the way from random actions to what the good rules get alone. Every figure is the mean
over the seeds, with the worst seed in brackets.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import resonant
from resonant.agents import agent_type
from resonant.parallel import run_all
from resonant.spaces.source import make

EXAMPLES = Path(__file__).parents[1] / "examples"


class Case(NamedTuple):
    env: str
    steps: int
    first_episodes: int
    test_episodes: int


CASES = {"cartpole": Case("CartPole-v1", 20_000, 5, 20), "minefield": Case("minefield", 30_000, 100, 1000)}
AGENTS = {"soft-falcon": ["cartpole", "minefield"], "falcon": ["minefield"]}
# Rules that always apply and are right more often than not.
MEDIOCRE = {
    "cartpole": "IF pole_velocity > 0 THEN push_right\nELSE push_left",
    "minefield": """
        IF bearing = ahead THEN forward
        IF bearing = ahead_left THEN forward_left
        IF bearing = ahead_right THEN forward_right
        IF bearing IN (left, behind_left) THEN left
        ELSE right""",
}


def advice(task: str, kind: str) -> Path | str:
    return MEDIOCRE[task] if kind == "mediocre" else EXAMPLES / f"{task}_{kind}.rules".replace("_good", "")


def run(job: tuple[str, str, str, int]) -> list[float]:
    """Training returns at first and in the worst twentieth, greedy returns half way and at the end, rules overruled."""
    name, task, kind, seed = job
    case = CASES[task]
    agent = agent_type(name)(case.env, seed=seed)
    if kind != "none":
        agent.insert_rules(advice(task, kind))
    greedy = [
        resonant.evaluate(agent.learn(case.steps // 2), episodes=case.test_episodes, seed=seed).mean for _ in "12"
    ]
    returns, twentieths = np.array(agent.history.returns), (np.cumsum(agent.history.lengths) - 1) * 20 // case.steps
    worst = min(returns[twentieths == each].mean() for each in set(twentieths))
    return [returns[: case.first_episodes].mean(), worst, *greedy, sum(each.overruled for each in agent.standings())]


def random_return(env_name: str, episodes: int) -> float:
    env, total = make(env_name)[0], 0.0
    env.action_space.seed(0)
    for episode in range(episodes):
        info, ended = env.reset(seed=episode)[1], False
        while not ended:
            _, reward, terminated, truncated, info = env.step(env.action_space.sample(info.get("action_mask")))
            total, ended = total + float(reward), terminated or truncated
    return total / episodes


def report(name: str, task: str, seeds: range, jobs: int | None) -> None:
    case = CASES[task]
    floor = random_return(case.env, 500)
    top = resonant.evaluate(resonant.RuleList.load(advice(task, "good")), episodes=5 * case.test_episodes, seed=0).mean
    print(f"\n{name} on {case.env}, {case.steps:,} steps: random play gets {floor:.3g}, and the good rules {top:.3g}\n")
    print(f"| Advice | First {case.first_episodes} episodes | Worst twentieth | Half way | At the end | Overruled |")
    print("|---" * 6 + "|")
    for kind in ("none", "good", "partial", "mediocre", "wrong"):
        *scores, overruled = np.transpose(run_all(run, [(name, task, kind, seed) for seed in seeds], jobs=jobs))
        cells = [f"{shares.mean():.1%} ({shares.min():.1%})" for shares in (np.array(scores) - floor) / (top - floor)]
        rules = 0 if kind == "none" else len(agent_type(name)(case.env).insert_rules(advice(task, kind)).standings())
        print(f"| {kind} | {' | '.join(cells)} | {overruled.mean():.1f} of {rules} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--agent", action="append", choices=resonant.agents.AGENTS)
    parser.add_argument("--task", action="append", choices=CASES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    for name in options.agent or AGENTS:
        for task in options.task or AGENTS.get(name, CASES):
            report(name, task, range(options.first_seed, options.first_seed + options.seeds), options.jobs)


if __name__ == "__main__":
    main()
