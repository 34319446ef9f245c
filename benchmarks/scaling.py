"""Everything but learning speed, at a usual size and at ten times that. Nothing should grow faster than its job."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

import resonant
from resonant.agents import agent_type
from resonant.rules.export import LANGUAGES

STEPS, DESIGN_STEPS = 3000, 20_000
# What grows, with the usual task and then the large one: observation space, actions, rules.
SIZES = {
    "10 to 100 features": [(Box(0, 1, (n,)), 10, 100) for n in (10, 100)],
    "10 to 100 actions": [(Box(0, 1, (10,)), n, 100) for n in (10, 100)],
    "10,000 to 100,000 states": [(Discrete(n), 10, 100) for n in (10_000, 100_000)],
    "1,000 to 10,000 rules": [(Box(0, 1, (10,)), 10, n) for n in (1000, 10_000)],
}


class Sorting(gymnasium.Env):
    """Random states, twenty to an episode. It pays for the action whose number matches the first feature."""

    def __init__(self, observation_space, actions):
        self.observation_space, self.action_space = observation_space, Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def step(self, action):
        reward, self.steps = float(action == int(self.first * self.action_space.n)), self.steps + 1
        return self._draw(), reward, self.steps == 20, False, {}

    def _draw(self):
        state = self.np_random.random(self.observation_space.shape or 1, np.float32)
        self.first = state[0]
        return state if self.observation_space.shape else int(state[0] * self.observation_space.n)


def rule_text(env: Sorting, count: int) -> str:
    chance, space = np.random.default_rng(0), env.observation_space
    if space.shape:
        tests = (f"{x:.4f} <= x0 < {x + 0.01:.4f} AND x1 > {y:.2f}" for x, y in chance.random((count, 2)))
    else:
        tests = (f"x0 = {state}" for state in chance.integers(space.n, size=count))
    return "\n".join(f"IF {test} THEN {chance.integers(env.action_space.n)}" for test in tests)


def time_jobs(name: str, space: gymnasium.Space, actions: int, rules: int, folder: Path) -> dict[str, float]:
    env, seconds = Sorting(space, actions), {}

    def timed(job, function, *arguments):
        started = process_time()
        result = function(*arguments)
        seconds[job] = process_time() - started
        return result

    agent = agent_type(name)(env, seed=0)
    listed = timed("parse", resonant.RuleList.parse, rule_text(env, rules), env)
    timed("export", lambda: [listed.export(language) for language in LANGUAGES])
    timed("insert", agent.insert_rules, listed)
    timed("learn", agent.learn, STEPS)
    timed("save", agent.save, folder / "model")
    timed("load", resonant.load, folder / "model")
    timed("rules", lambda: str(agent.rules()))
    timed("design", lambda: resonant.design(env, steps=DESIGN_STEPS, jobs=1))
    timed("report", resonant.report, agent, folder / "report.html", env)
    return seconds


def table(agents=("soft-falcon",)) -> tuple[list[str], list[list[str]]]:
    rows = []
    with TemporaryDirectory() as folder:
        for name in agents:
            jobs = time_jobs(name, Box(0, 1, (2,)), 2, 2, Path(folder))  # also loads the kernels
            for growth, sizes in SIZES.items():
                usual, large = (time_jobs(name, *size, Path(folder)) for size in sizes)
                rows.append([name, growth, *(f"{usual[job]:.2g} → {large[job]:.2g}" for job in jobs)])
    return ["Agent", "Growth", *jobs], rows
