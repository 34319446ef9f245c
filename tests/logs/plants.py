"""Small plants with known laws, and logs of them."""

import numpy as np
import pandas as pd


def heater(powers, seed=0, noise=0.05):
    """The temperatures before each power, of a heater whose element lags."""
    rng, element, air, readings = np.random.default_rng(seed), 20.0, 20.0, []
    for power in powers:
        readings.append(air + noise * rng.normal())
        element += (20 + 0.6 * power - element) / 15
        air += (element - air) / 20
    return pd.DataFrame({"T": readings, "power": powers})


def stepped_heater(rows=1200, seed=0):
    return heater(np.random.default_rng(seed).uniform(0, 100, rows // 40).repeat(40), seed)


def walk(step, action, rows=2000, length=20, seed=0):
    """Episodes on a line. `step(x, move)` gives the next x, the reward and whether that is the end."""
    rng, table = np.random.default_rng(seed), []
    while len(table) < rows:
        x = rng.uniform(-1, 1)
        for count in range(1, length + 1):
            after, reward, ended = step(x, move := action(x, rng))
            table.append((x, move, reward, ended, count == length))
            x = after
            if ended:
                break
    return pd.DataFrame(table, columns=["x", "action", "reward", "terminated", "truncated"])


def to_the_middle(x, move):
    x += 0.1 * {"left": -1, "right": 1}[move]
    return x, -abs(x), False


def at_random(_, rng):
    return str(rng.choice(["left", "right"]))
