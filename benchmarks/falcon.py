"""For docs/benchmarks/falcon.md: python benchmarks/falcon.py [minefield] [advice] [tasks] [scaling] [--seeds N]"""

import argparse
import time
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from resonant import Falcon, RuleList, evaluate
from resonant.experiments.adaptive_exploration import ADVICE, TASK

FIRST_SEED = 100  # the defaults were tuned on seeds below 10
TRIALS = 3000
BLIND = """
IF bearing = ahead THEN forward
IF bearing = ahead_left THEN forward_left
IF bearing = ahead_right THEN forward_right
IF bearing IN (left, behind_left, behind) THEN left
ELSE right
"""


def train(seeds: int, rules: str = "", **settings: Any) -> list[Falcon]:
    agents = [Falcon(TASK, seed=FIRST_SEED + seed, **settings) for seed in range(seeds)]
    return [(agent.insert_rules(rules) if rules else agent).learn(episodes=TRIALS) for agent in agents]


def success(agents: list[Falcon]) -> np.ndarray:
    return 100 * np.mean([agent.history.successes for agent in agents], axis=0)


def minefield(seeds: int) -> None:
    print("| Settings | Seeds | Success, trials 2801-3000 | Codes | Steps/s |\n|---|---|---|---|---|")
    rows: list[tuple[int, dict[str, Any]]] = [
        (3 * seeds, {}),
        (3 * seeds, {"exploration": "epsilon-greedy"}),
        (seeds // 2, {"exploration": "softmax"}),
        (seeds // 2, {"update": "sarsa"}),
        (3 * seeds, {"update": "bounded"}),  # varies most by seed
        (seeds // 2, {"preset": "paper-vigilant"}),
    ]
    for count, settings in rows:
        start = time.process_time()
        agents = train(count, **settings)
        rate = sum(agent.steps for agent in agents) / (time.process_time() - start)
        codes = np.mean([agent.n_codes for agent in agents])
        print(
            f"| {settings} | {count} | {success(agents)[-200:].mean():.1f}% | {codes:,.0f} | {rate:,.0f} |", flush=True
        )


def advice(seeds: int) -> None:
    alone = evaluate(RuleList.parse(ADVICE["good"], TASK), TASK, episodes=2000, seed=1).mean
    print(f"The good rules alone: {alone:.1%}")
    print(
        "| Rules | First 20 trials | Worst twentieth | Last 500 | Steps to 95% | Overruled |\n|---|---|---|---|---|---|"
    )
    for name, rules in {"none": "", **ADVICE, "blind": BLIND, "blind, as nodes": BLIND}.items():
        agents = train(seeds, rules, advice="nodes" if name.endswith("nodes") else "trials")
        curve = success(agents)
        reached = (np.convolve(curve, np.ones(100) / 100, "valid") >= 95).argmax() + 100
        steps = np.mean([sum(agent.history.lengths[:reached]) for agent in agents])
        overruled = np.mean([sum(standing.overruled for standing in agent.standings()) for agent in agents])
        print(
            f"| {name} | {curve[:20].mean():.1f}% | {curve.reshape(20, -1).mean(axis=1).min():.1f}% | "
            f"{curve[-500:].mean():.1f}% | {steps:,.0f} | {overruled:.1f} of {len(agents[0].advice)} |",
            flush=True,
        )


def tasks(seeds: int) -> None:
    print("| Task | Steps | Median greedy return |\n|---|---|---|")
    budgets = {"CliffWalking-v1": 10, "Taxi-v4": 80, "FrozenLake-v1": 30, "CartPole-v1": 20, "MountainCar-v0": 40}
    for task, thousands in budgets.items():
        agents = (Falcon(task, seed=FIRST_SEED + seed).learn(1000 * thousands) for seed in range(seeds // 3))
        median = np.median([evaluate(agent, episodes=100, seed=1).mean for agent in agents])
        print(f"| {task} | {thousands}k | {median:.3g} |", flush=True)


def scaling(seeds: int) -> None:
    print("| Random observations, 10,000 steps | Codes | Microseconds a step |\n|---|---|---|")
    for name, space, actions, rules in (
        ("10 features, 10 actions", Box(0, 1, (10,), seed=0), 10, 0),
        ("100 features", Box(0, 1, (100,), seed=0), 10, 0),
        ("100 actions", Box(0, 1, (10,), seed=0), 100, 0),
        ("100,000 discrete states", Discrete(100_000, seed=0), 10, 0),
        ("10,000 rules, none of which holds", Box(0, 1, (10,), seed=0), 10, 10_000),
    ):
        agent = Falcon.from_spaces(space, Discrete(actions), seed=FIRST_SEED)
        if rules:
            agent.insert_rules("\n".join(f"IF x0 > {2 + rule} THEN 0" for rule in range(rules)))
        states, start = [space.sample() for _ in range(10_001)], time.process_time()
        for step in range(10_000):
            agent.observe(float(agent.act(states[step]) == 0), states[step + 1], step % 50 == 49, False)
        print(f"| {name} | {agent.n_codes:,} | {(time.process_time() - start) * 100:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (minefield, advice, tasks, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    Falcon(TASK).learn(100)  # compiles
    for name in arguments.parts:
        parts[name](arguments.seeds)
        print()
