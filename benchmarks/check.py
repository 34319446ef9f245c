"""The CPU time of check() and differences() on random lists, at the usual size and at ten times that.

python benchmarks/check.py [--seeds N] [--first-seed N] [--rules N]...
"""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from time import process_time

import numpy as np

from resonant import RuleList

FEATURES = 20
Condition = Callable[[np.random.Generator], str]


def thresholds(rng: np.random.Generator) -> str:
    chosen = rng.choice(FEATURES, rng.integers(2, 6), replace=False)
    return " AND ".join(f"x{index} {rng.choice(['<', '>='])} {rng.uniform(-5, 5):.1f}" for index in chosen)


def slanted(rng: np.random.Generator) -> str:
    terms = " + ".join(f"{rng.normal():.2f} * x{index}" for index in rng.choice(FEATURES, 4, replace=False))
    return f"{terms} > {rng.uniform(0, 10):.1f}"


def remembering(rng: np.random.Generator) -> str:
    return f"CHANGE(x{rng.integers(FEATURES)}) > {rng.uniform(-2, 5):.1f} AND {thresholds(rng)}"


def dense(rng: np.random.Generator) -> str:
    return " + ".join(f"{rng.normal():.2f} * x{index}" for index in range(FEATURES)) + f" > {rng.normal():.1f}"


RANGE = "-10 TO 10"
CASES = [(thresholds, RANGE), (remembering, RANGE), (slanted, RANGE), (slanted, ""), (dense, RANGE), (dense, "")]
SECONDS = 120  # so that a busy machine cuts nothing short


def lists(condition: Condition, bounds: str, count: int, seed: int) -> tuple[RuleList, RuleList]:
    """A list with no ELSE, and a copy in which a rule in the middle has another action."""
    rng = np.random.default_rng(seed)
    header = ["FORMAT 2", *(f"FEATURE x{index} float32 {bounds}" for index in range(FEATURES))]
    header += ["ACTION u float32 -5 TO 5", "NEVER u > x0 + 8 IF x1 > 9"]
    rules = [f"IF {condition(rng)} THEN u = {rng.normal():.2f} * x{rng.integers(FEATURES)}" for _ in range(count)]
    edited = [rule + " + 1" * (place == count // 2) for place, rule in enumerate(rules)]
    return RuleList.parse("\n".join(header + rules)), RuleList.parse("\n".join(header + edited))


def timed(call: Callable[[], list]) -> tuple[float, Counter[str]]:
    start, findings = process_time(), call()
    return process_time() - start, Counter(finding.kind for finding in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=10)
    parser.add_argument("--rules", type=int, action="append")
    arguments = parser.parse_args()
    lists(slanted, RANGE, 40, 0)[0].check()  # so that importing and compiling are not timed
    print("| Conditions | Ranges | Rules | `check`, s | `differences`, s | Findings of all seeds |")
    print("|---|---|---|---|---|---|")
    for count in arguments.rules or [64, 640]:
        for condition, bounds in CASES:
            checks, comparisons = [], []
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
                ours, theirs = lists(condition, bounds, count, seed)
                checks.append(timed(partial(ours.check, SECONDS)))
                comparisons.append(timed(partial(ours.differences, theirs, SECONDS)))
            slowest = " | ".join(f"{max(seconds for seconds, _ in runs):.2f}" for runs in (checks, comparisons))
            found = sum((kinds for _, kinds in checks + comparisons), Counter())
            kinds = ", ".join(f"{number} {kind}" for kind, number in sorted(found.items()))
            print(f"| {condition.__name__} | {bounds or 'none'} | {count} | {slowest} | {kinds} |", flush=True)


if __name__ == "__main__":
    main()
