"""The figures of docs/benchmarks/kohonen.md. Usage: python benchmarks/kohonen.py [mazes] [tasks] [speed] [scale]"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

import resonant
from resonant import KohonenActorCritic, KohonenMemory
from resonant.environments.maze_layout import BUILT_IN, load_layout

FIRST_SEED = 900_000  # far from any that were used in tuning


class Corridor(gymnasium.Env):
    """Ten cells that look alike, with the goal beyond the last. Left and right are swapped in the second."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell = max(0, self.cell + (1 if action != (self.cell == 1) else -1))
        return 0, -1.0, self.cell == 10, False, {}


gymnasium.register("Corridor-v0", entry_point=Corridor, max_episode_steps=500)


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def maze(layout, reward="steps"):
    return gymnasium.make("resonant/Maze-v0", layout=layout, reward=reward)


def timed(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def mazes():
    print("Mean steps in episodes 81-100, 30 seeds")
    for layout in BUILT_IN:
        shortest, row = load_layout(layout).shortest_path(), ""
        for preset, reward in ((None, "steps"), ("paper", "paper")):
            agents = [KohonenActorCritic(maze(layout, reward), seed=seed, preset=preset) for seed in seeds(30)]
            steps = np.mean([agent.learn(episodes=100).history.lengths[-20:] for agent in agents])
            row += f"  {preset or 'default'} {steps:5.2f} ({steps / shortest - 1:+.1%})"
        print(f"{layout:7} shortest {shortest:2}{row}")


def tasks():
    print("Return after training, 10 seeds: mean (worst to best)")
    for task, episodes, tests in (
        ("FrozenLake-v1", 5000, 1000),
        ("Taxi-v4", 3000, 1000),
        ("CliffWalking-v1", 500, 1),
        ("Corridor-v0", 1000, 1000),
        ("CartPole-v1", 2000, 100),
    ):
        greedy, returns = task != "Corridor-v0", []
        for seed in seeds(10):
            agent = KohonenActorCritic(task, seed=seed).learn(episodes=episodes)
            returns.append(resonant.evaluate(agent, episodes=tests, seed=seed, deterministic=greedy).mean)
        print(f"{task:16} {episodes:5} episodes: {np.mean(returns):.3f} ({min(returns):.3f} to {max(returns):.3f})")


def speed():
    for preset, reward in ((None, "steps"), ("paper", "paper")):
        KohonenActorCritic(maze("bend", reward), preset=preset).learn(1000)  # compile
        agents = [KohonenActorCritic(maze(name, reward), seed=s, preset=preset) for name in BUILT_IN for s in seeds(4)]
        seconds = sum(timed(agent.learn, 20_000) for agent in agents)
        print(f"Mazes, {preset or 'default'}: {20_000 * len(agents) / seconds:,.0f} steps a CPU second")
    for count in (10, 1000, 10_000):
        patterns, memory = np.random.default_rng(0).random((count, 8)), KohonenMemory(8, seed=0)
        storing = sum(timed(memory.store, pattern) for pattern in patterns) / count
        cues = np.where(np.arange(8) < 4, patterns, np.nan)[np.arange(10_000) % count]
        memory.recall(cues[0])  # index these units
        recalling = timed(list, map(memory.recall, cues)) / len(cues)
        print(f"{count:6} patterns, {memory.owners.size:7} neurons: store {storing:.1e} s, recall {recalling:.1e} s")


def scale():
    random = np.random.default_rng(0)
    cases = {
        "100,000 states, 100 actions": (Discrete(100_000), random.integers(0, 100_000, 300_000), 0),
        "100 features, 100 actions": (Box(0, 1, (100,)), random.random((50_000, 100), np.float32), 0),
        "the same, with 10,000 rules": (Box(0, 1, (100,)), random.random((10_000, 100), np.float32), 10_000),
    }
    for name, (space, states, rules) in cases.items():
        agent = KohonenActorCritic.from_spaces(space, Discrete(100), seed=0)
        if rules:
            agent.insert_rules(
                "\n".join(f"IF x{i % 100} > 0.99 AND x{(i + 1) % 100} < {i / 1e6} THEN 1" for i in range(1, 1 + rules))
            )
        agent.predict(states[0])
        start = time.process_time()
        for step, state in enumerate(states[:-1]):
            agent.observe(-abs(agent.act(state) / 100 - state.flat[0] % 1.5), states[step + 1], step % 50 == 49, False)
        each = 1e6 * (time.process_time() - start) / len(states)
        with tempfile.TemporaryDirectory() as folder:
            peak, path = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, Path(folder, "model")
            saving, loading = timed(agent.save, path), timed(resonant.load, path)
        print(
            f"{name}: {each:.0f} us a step, save {saving:.2f} s, load {loading:.2f} s, "
            f"rules() {timed(agent.rules):.2f} s, peak so far {peak:.0f} MB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scale, mazes, tasks, speed)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
