"""How well design() and tune() do on other people's tasks, scored by a loop that owes nothing to Resonant.

python benchmarks/design.py {tasks,race,tune,ppo} [--seeds N] [--first-seed N] [--only TASK]...
"""

import argparse
import sys
import warnings
from statistics import median
from time import process_time
from typing import NamedTuple

import field
import plain_cma
import resonant


class Row(NamedTuple):
    rules: int
    steps: int
    episodes: int = 100  # for the score; fewer where they are long and alike
    past: bool = False
    dense_rules: int = 1  # of plain CMA-ES's list


ROWS = {
    "CartPole-v1": Row(2, 100_000, dense_rules=2),
    "LunarLander-v3": Row(4, 600_000, dense_rules=4),
    "LunarLanderContinuous-v3": Row(2, 600_000),
    "Pendulum-v1": Row(3, 300_000, dense_rules=2),
    "motor": Row(2, 200_000),
    "reactor": Row(2, 60_000, 1),
    "inventory": Row(2, 400_000),
    "battery": Row(3, 500_000),
    "blind_cartpole": Row(2, 100_000, past=True, dense_rules=2),
    "InvertedDoublePendulum-v5": Row(1, 200_000),
    "Swimmer-v5": Row(1, 400_000, 10),
    "Hopper-v5": Row(2, 800_000),
}
# These played no part in choosing the method or its constants.
HELD_OUT = {
    "series_motor": Row(2, 200_000),
    "four_tanks": Row(2, 60_000, 1),
    "backlog": Row(2, 400_000),
    "MountainCarContinuous-v0": Row(2, 200_000),
    "HalfCheetah-v5": Row(2, 1_000_000, 10),
    "BipedalWalker-v3": Row(2, 1_000_000, 20),
}
OTHER_SETPOINTS = (0.87, 0.88), (0.86, 0.89), (0.88, 0.86)
SHARES = [2.0**-halvings for halvings in range(6, -1, -1)]  # of a task's steps, at which the race is judged
SLACK = 0.02  # of the gain over random play, within which two returns count as the same
PI_LOOP = """
LET error = Ca - Ca_sp
ELSE Tc = ~298.5 + ~300 * error + SUM(~30 * error, -3.5, 3.5)
"""


class Run(NamedTuple):
    policy: resonant.RuleList
    score: float
    seconds: float


def designed(name: str, task: field.FieldTask, row: Row, steps: int, seed: int) -> Run:
    start = process_time()
    policy = resonant.design(task.env, row.rules, steps=steps, past=row.past, seed=seed, **task.names)
    seconds = process_time() - start
    run = Run(policy, field.score(task.env, policy.controller, row.episodes), seconds)
    print(f"{name}, seed {seed}: {run.score:.6g} in {seconds:.0f} s\n{policy.text(header=False)}\n", file=sys.stderr)
    return run


def tasks(rows: dict[str, Row], seeds: range) -> None:
    print("| Task | Steps | Return | Each seed | Rules | Terms | CPU s |\n|---|---|---|---|---|---|---|")
    for name, row in rows.items():
        task = field.load(name)
        policies, scores, seconds = zip(*(designed(name, task, row, row.steps, seed) for seed in seeds), strict=True)
        sizes = f"{median(map(len, policies)):g} | {median(each.terms for each in policies):g}"
        each = ", ".join(f"{score:.6g}" for score in scores)
        print(
            f"| {name} | {row.steps:,} | {median(scores):.6g} | {each} | {sizes} | {median(seconds):.0f} |", flush=True
        )
        for setpoints in OTHER_SETPOINTS if name == "reactor" else ():
            env, _, loop = field.reactor(setpoints)
            ours = median(field.score(env, policy.controller, 1) for policy in policies)
            print(f"| at {setpoints} | | {ours:.3g} | PI: {field.score(env, loop, 1):.3g} | | | |", flush=True)


def race(rows: dict[str, Row], seeds: range) -> None:
    """The least share of a task's steps in which each method's median comes to plain CMA-ES's best."""
    print("| Task | Return | Plain: steps | CPU s | design: steps | CPU s |\n|---|---|---|---|---|---|")
    for name, row in rows.items():
        task, row = field.load(name), row._replace(episodes=min(row.episodes // 3 + 1, row.episodes))
        curves = zip(*(_plain_curve(task, row, seed) for seed in seeds), strict=True)
        plain = [tuple(map(median, zip(*runs, strict=True))) for runs in curves]
        best = max(score for score, _ in plain)
        goal = best - SLACK * abs(best - field.random_return(task.env, row.episodes))
        share, seconds = next((share, run[1]) for share, run in zip(SHARES, plain, strict=True) if run[0] >= goal)
        ours = "not reached |"
        for steps in (int(each * row.steps) for each in SHARES):
            try:
                runs = [designed(name, task, row, steps, seed) for seed in seeds]
            except ValueError:  # too few steps for any list
                continue
            if median(run.score for run in runs) >= goal:
                ours = f"{steps:,} | {median(run.seconds for run in runs):.1f}"
                break
        print(f"| {name} | {best:.6g} | {int(share * row.steps):,} | {seconds:.1f} | {ours} |", flush=True)


def _plain_curve(task: field.FieldTask, row: Row, seed: int) -> list[tuple[float, float]]:
    """The score and the CPU seconds after each share of the steps."""
    generations, start, marks = plain_cma.search(task.env, row.dense_rules, row.past, seed), process_time(), []
    for share in SHARES:
        controller = next(controller for steps, controller in generations if steps >= share * row.steps)
        marks.append((controller, process_time() - start))
    return [(field.score(task.env, controller, row.episodes), seconds) for controller, seconds in marks]


def tune(_: dict[str, Row], seeds: range) -> None:
    env, names, _ = field.reactor()
    loop = resonant.RuleList.parse(PI_LOOP, env, **names)
    scores = [field.score(env, loop.tune(steps=60_000, seed=seed).controller, 1) for seed in seeds]
    print(f"From {field.score(env, loop.controller, 1):.3g} to {median(scores):.3g}: {scores}")


def ppo(_: dict[str, Row], seeds: range) -> None:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    # The settings of RL Baselines3 Zoo for this task, with normalised observations.
    settings = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    envs = VecNormalize(make_vec_env("CartPole-v1", 8, seed=0), norm_reward=False)
    model, env = (
        PPO("MlpPolicy", envs, seed=0, learning_rate=1e-3, **settings).learn(40_000),
        field.load("CartPole-v1").env,
    )
    for seed in seeds:
        policy = resonant.design(env, 2, teacher=model, steps=100_000, seed=seed)
        print(f"{policy.text(header=False)}\nScore: {field.score(env, policy.controller):.6g}\n", flush=True)


def main() -> None:
    parser, parts = (
        argparse.ArgumentParser(description=__doc__),
        {each.__name__: each for each in (tasks, race, tune, ppo)},
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=900)
    parser.add_argument("--only", action="append", choices=ROWS | HELD_OUT)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the simulators' own, about their spaces
    for name in "Acrobot-v1", "Pendulum-v1":  # so that compiling is not timed
        resonant.design(name, 2, steps=20_000, jobs=1)
    rows = {name: (ROWS | HELD_OUT)[name] for name in arguments.only or ROWS}
    parts[arguments.part](rows, range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
