"""Writes a log as a plant's historian might: an oven, whose element lags, under a sluggish PI loop.

Run `python examples/oven_log.py [FILE]` to get oven.csv. docs/logs.md takes it from there.
"""

import csv
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path


class Oven:
    def __init__(self, seed=0):
        self.noise, self.element, self.air = random.Random(seed), 20.0, 20.0

    def step(self, power):
        """Heat for ten seconds at a power from 0 to 100, and read the thermometer."""
        self.element += (20 + 2.5 * power - self.element) / 6
        self.air += (self.element - self.air) / 25
        return self.air + self.noise.gauss(0, 0.2)


def rows(count=4000, seed=0):
    oven, operator, start = Oven(seed), random.Random(seed + 1), datetime(2026, 3, 2, 6)
    temperature, total = 20.0, 0.0
    for step in range(count):
        if step % 200 == 0:
            target = operator.randrange(100, 200, 5)
        total = min(max(total + target - temperature, 0), 4000)
        wish = 0.5 * (target - temperature) + 0.025 * total + operator.gauss(0, 3)  # the valve is worn
        power = min(max(wish, 0), 100)
        yield start + timedelta(seconds=10 * step), round(temperature, 1), target, round(power, 1)
        temperature = oven.step(power)


if __name__ == "__main__":
    with Path(sys.argv[1] if len(sys.argv) > 1 else "oven.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("Time", "T (°C)", "target (°C)", "power (%)"), *rows()])
