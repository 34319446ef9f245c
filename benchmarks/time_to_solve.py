"""CPU time and steps until a task is solved: SoftFalcon's defaults beside Stable-Baselines3's tuned DQN and PPO.

Every learner meets the same referee. It checks 20 greedy episodes each time that the run has grown by a tenth
(1,000 steps at least), confirms a crossing on 100 fresh episodes, and leaves its own time out.
"""

import json
import sys
from itertools import count
from pathlib import Path
from time import process_time

import gymnasium
import numpy as np

THRESHOLDS = {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -110, "LunarLander-v3": 200}
ZOO = json.loads(Path(__file__).with_name("zoo_settings.json").read_text())
OUR_BUDGET = 300_000


class Referee:
    def __init__(self, task: str, seed: int) -> None:
        self.task, self.solved, self.steps, self.seconds, self.due = task, False, 0, 0.0, 1000
        self._envs = [gymnasium.make(task, disable_env_checker=True) for _ in range(20)]
        self._seeds = count(1_000_000 * (seed + 1))
        self._since = process_time()

    def check(self, steps: int, predict) -> None:
        self.seconds += process_time() - self._since
        self.steps, self.due = steps, steps + max(1000, steps // 10)
        goal = THRESHOLDS[self.task]
        self.solved = self._play(predict) >= goal and np.mean([self._play(predict) for _ in range(5)]) >= goal
        self._since = process_time()

    def _play(self, predict) -> float:
        """One episode in each environment, side by side so that a network predicts in batches."""
        running, total = {env: env.reset(seed=next(self._seeds))[0] for env in self._envs}, 0.0
        while running:
            for env, action in zip(list(running), predict(np.array(list(running.values()))), strict=True):
                running[env], reward, terminated, truncated, _ = env.step(int(action))
                total += reward
                if terminated or truncated:
                    del running[env]
        return total / len(self._envs)


def run(job: tuple[str, str, int]) -> dict:
    """A run that never crosses is counted at its whole budget, which flatters it."""
    learner, task, seed = job
    referee = _ours(task, seed) if learner == "soft-falcon" else _theirs(learner, task, seed)
    result = {"seconds": referee.seconds, "steps": referee.steps, "solved": bool(referee.solved)}
    print(*job, result, file=sys.stderr, flush=True)
    return result


def _ours(task: str, seed: int) -> Referee:
    import resonant

    resonant.SoftFalcon(task, seed=0).learn(300)  # loads the kernels; like importing PyTorch, that is not timed
    agent, referee = resonant.SoftFalcon(task, seed=seed), Referee(task, seed)
    while not referee.solved and agent.steps < OUR_BUDGET:
        agent.learn(referee.due - agent.steps)
        referee.check(agent.steps, lambda observations: agent.predict(observations)[0])
    return referee


def _theirs(learner: str, task: str, seed: int) -> Referee:
    model, budget = tuned_model(learner, task, seed)
    normalizer, referee = model.get_vec_normalize_env(), Referee(task, seed)

    def predict(observations):
        return model.predict(
            normalizer.normalize_obs(observations) if normalizer else observations, deterministic=True
        )[0]

    def on_step(*_) -> bool:
        if model.num_timesteps >= referee.due:
            referee.check(model.num_timesteps, predict)
        return not referee.solved

    model.learn(budget, callback=on_step)
    if not referee.solved:
        referee.check(model.num_timesteps, predict)
    return referee


def tuned_model(learner: str, task: str, seed: int):
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # spares Adam the slow arithmetic of tiny numbers, which costs DQN a third
    settings = {name: _scheduled(value) for name, value in ZOO[learner][task].items()}
    budget, env = settings.pop("n_timesteps"), make_vec_env(task, settings.pop("n_envs", 1), seed)
    if settings.pop("normalize", False):
        env = VecNormalize(env, gamma=settings["gamma"])
    if "net_arch" in settings:
        settings["policy_kwargs"] = {"net_arch": settings.pop("net_arch")}
    return getattr(stable_baselines3, learner.upper())("MlpPolicy", env, seed=seed, device="cpu", **settings), budget


def _scheduled(value):
    return (lambda remaining: remaining * float(value[4:])) if str(value).startswith("lin_") else value
