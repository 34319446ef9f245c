"""A task of your own, whose simulator owns the loop, taken all the way to C.

A room has a heater with three settings. Keep it near 21 degrees without wasting power, whatever the weather.
Run `python examples/thermostat.py [FOLDER]` to get thermostat.rules and thermostat.c.
"""

import random
import sys
from pathlib import Path

from gymnasium.spaces import Box, Discrete

import resonant


def simulate(control, days, seed, report=None):
    """The simulator: it calls `control` for a setting every half hour. Returns the mean comfort of a day."""
    weather, comfort = random.Random(seed), 0.0
    for _ in range(days):
        room, outside = weather.uniform(14, 26), weather.uniform(-5, 15)
        for half_hour in range(48):
            setting = control([room, outside])
            room += 0.05 * (outside - room) + 0.9 * setting + weather.gauss(0, 0.1)
            reward = -abs(room - 21) - 0.1 * setting
            comfort += reward
            if report:  # a day's end cuts the story short, and is no ending: truncated, not terminated
                report(reward, [room, outside], False, half_hour == 47)
    return comfort / days


def main(folder):
    agent = resonant.SoftFalcon.from_spaces(
        Box(-20, 40, (2,)),
        Discrete(3),
        feature_names=["room", "outside"],
        action_names=["off", "low", "high"],
        seed=0,
    )
    agent.insert_rules("NEVER low, high IF room > 24")  # holds while it explores, and in everything made from it
    simulate(agent.act, days=400, seed=0, report=agent.observe)

    policy = agent.compact(max_rules=4)  # with no environment to try, it imitates the agent on remembered states
    print(policy)
    for name, controller in ("agent", agent), ("rules", policy):
        comfort = simulate(lambda reading, by=controller: by.predict(reading)[0], days=50, seed=1)
        print(f"Comfort under the {name}: {comfort:.1f}")

    policy.save(folder / "thermostat.rules")
    (folder / "thermostat.c").write_text(policy.export("c"), encoding="utf-8")
    print("Wrote thermostat.rules and thermostat.c. From C: int setting = policy((const float[]){room, outside});")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
