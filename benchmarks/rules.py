"""What a rule list costs: one decision, a row of a batch, and reading long files."""

from time import process_time
from timeit import repeat

import numpy as np

from resonant import RuleList

PLAIN = "IF pole_angle > {0} AND pole_velocity < {0} THEN push_left\n"
FORMULAS = "IF lean + 0.1 * cart_position > {0} AND ABS(pole_velocity) < {0} THEN push_left\n"


def listed(line: str, count: int) -> RuleList:
    """None of its conditions holds in the state that is timed, so every rule is tried."""
    start = "LET lean = pole_angle + 0.5 * pole_velocity\n" if "lean" in line else ""
    return RuleList.parse(start + "".join(map(line.format, range(1, count))) + "ELSE push_right", "CartPole-v1")


def seconds(function, *arguments, times: int) -> float:
    function(*arguments)
    return min(repeat(lambda: function(*arguments), timer=process_time, number=times, repeat=5)) / times


def main() -> None:
    observation = np.float32([0.1, 0.2, 0.3, 0.4])
    batch = np.tile(observation, (100_000, 1))
    print("| Rules | `predict`, 8 rules | A row of a batch | Reading 10,000 | Reading 100,000 |\n|---|---|---|---|---|")
    for name, line in ("Plain", PLAIN), ("With formulas", FORMULAS):
        predict = listed(line, 8).predict
        cells = [f"{seconds(predict, observation, times=20_000) * 1e6:.2f} µs"]
        cells.append(f"{seconds(predict, batch, times=1) / len(batch) * 1e9:.0f} ns")
        for count in 10_000, 100_000:
            started = process_time()
            listed(line, count).predict(observation)
            cells.append(f"{process_time() - started:.1f} s")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
