"""CPU time to the same return: SoftFalcon beside RLtools' SAC, which is C++. Both have their defaults.

python benchmarks/sac_peer.py [--seeds N] [--only TASK]... [--learner soft-falcon|sac]

It needs the `field` and `peers` extras, a C++ compiler and OpenBLAS's headers. Compiling is not timed.
"""

import argparse
import sys
from collections.abc import Callable
from statistics import geometric_mean, median
from time import process_time
from typing import NamedTuple

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

import field
import resonant


class Target(NamedTuple):
    goal: float
    episodes: int
    budget: int  # a run that never crosses counts as crossing here, which flatters it


TARGETS = {
    "Pendulum-v1": Target(-200, 30, 50_000),
    "LunarLanderContinuous-v3": Target(200, 10, 150_000),
    "Reacher-v5": Target(-5, 50, 100_000),
    "InvertedDoublePendulum-v5": Target(9_100, 5, 100_000),
    "Hopper-v5": Target(2_500, 5, 300_000),
}
GROWTH = 1.15  # of a run between checks

Learner = tuple[Callable[[int], object], Callable[[], field.Controller], gymnasium.Env]  # train, act, and where


def soft_falcon(task: str, seed: int) -> Learner:
    resonant.SoftFalcon(task, seed=0).learn(300)  # loads the kernels
    agent = resonant.SoftFalcon(task, seed=seed)
    return agent.learn, agent.controller, gymnasium.make(task)


def sac(task: str, seed: int) -> Learner:
    from rltools import SAC

    def make() -> gymnasium.Env:
        env = gymnasium.wrappers.RescaleAction(gymnasium.make(task), np.float32(-1), np.float32(1))
        env.reset(seed=seed)
        return env

    name = task.split("-")[0]  # of the compiled module
    state = SAC(make, enable_evaluation=False, STEP_LIMIT=TARGETS[task].budget, interface_name=name).State(seed)

    def train(steps: int) -> None:
        for _ in range(steps):
            state.step()

    return train, lambda: lambda observation: np.array(state.action(observation), np.float32), make()


LEARNERS = {"sac": sac, "soft-falcon": soft_falcon}


def time_to_goal(learner: str, task: str, seed: int) -> tuple[float, int, bool]:
    """CPU seconds of training, steps, and whether greedy play met the goal, first briefly and then on fresh seeds."""
    (train, controller, env), (goal, episodes, budget) = LEARNERS[learner](task, seed), TARGETS[task]
    seconds, steps, solved = 0.0, 0, False
    while not solved and steps < budget:
        more, started = min(max(1000, int(steps * (GROWTH - 1))), budget - steps), process_time()
        train(more)
        seconds, steps = seconds + process_time() - started, steps + more
        solved = all(field.score(env, controller, n, 10 * steps + n) >= goal for n in (episodes // 5, episodes))
    print(learner, task, seed, f"{seconds:.2f} s", steps, solved, file=sys.stderr, flush=True)
    return seconds, steps, solved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", action="append", choices=TARGETS)
    parser.add_argument("--learner", action="append", choices=LEARNERS)
    options = parser.parse_args()
    learners, ratios = options.learner or list(LEARNERS), []
    print("| Task | Return |", " | ".join(learners), "|\n" + "|---" * (2 + len(learners)) + "|")
    for task in options.only or TARGETS:
        cells, times = [task, f"{TARGETS[task].goal:,}"], []
        for learner in learners:
            runs = [time_to_goal(learner, task, seed) for seed in range(300, 300 + options.seeds)]
            seconds, steps, solved = zip(*runs, strict=True)
            times.append(median(seconds))
            missed = f" ({solved.count(False)} unsolved)" if not all(solved) else ""
            cells.append(f"{times[-1]:.3g} s, {median(steps) / 1000:.0f}k{missed}")
        ratios.append(times[0] / times[-1])
        print("|", " | ".join(cells), "|", flush=True)
    if len(learners) > 1:
        print(f"\nThe geometric mean of the first's time over the last's is {geometric_mean(ratios):.1f}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
