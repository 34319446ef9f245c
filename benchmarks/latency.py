"""How long a user waits: start-up, compiling, one prediction, and a batch on two cores; and a run's peak memory."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from timeit import repeat

import numba
import numpy as np

import resonant
from resonant.agents import AGENTS

COMMAND = str(Path(sys.executable).with_name("resonant"))


def launch(*words: str, **variables: str) -> tuple[float, float, float]:
    """Seconds to the command's first progress line and to its end, and its peak memory in MB."""
    with TemporaryDirectory() as folder:
        started, first_step = perf_counter(), float("nan")
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen([COMMAND, *words], cwd=folder, env=os.environ | variables, **streams) as process:
            for line in process.stderr:
                if line.startswith(b"Learning") and np.isnan(first_step):
                    first_step = perf_counter() - started
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"resonant {' '.join(words)} failed")
    return first_step, perf_counter() - started, usage.ru_maxrss / 1024


def start_up() -> list[tuple[str, str]]:
    rows = [("`resonant --help`", f"{median(launch('--help')[1] for _ in range(9)):.3f} s")]
    for agent in AGENTS:
        train = ("train", "CartPole-v1", "--agent", agent, "--steps", "200", "--seed", "0")
        with TemporaryDirectory() as cache:
            cold, *warm = (launch(*train, NUMBA_CACHE_DIR=cache) for _ in range(6))
        rows.append((f"Warm `train` to its first step, {agent}", f"{median(run[0] for run in warm):.2f} s"))
        rows.append((f"Compiling on the first ever run, {agent}", f"{cold[1] - median(run[1] for run in warm):.1f} s"))
    peak = launch("train", "LunarLander-v3", "--seed", "0")[2]
    return [*rows, ("Peak memory of `train LunarLander-v3`", f"{peak:.0f} MB")]


def one_prediction(task: str, steps: int) -> tuple[float, float]:
    """Microseconds for a trained SoftFalcon and for PPO, on states that the agent met."""
    from time_to_solve import tuned_model

    agent, ppo = resonant.SoftFalcon(task, seed=0).learn(steps), tuned_model("ppo", task, 0)[0]
    observations = list(agent.seen.states[:1000].astype(np.float32))

    def microseconds(policy) -> float:
        def predict_all():
            for observation in observations:
                policy.predict(observation, deterministic=True)

        return min(repeat(predict_all, timer=process_time, number=1, repeat=5)) * 1e6 / len(observations)

    return microseconds(agent), microseconds(ppo)


def gain_from_second_core() -> float:
    agent = resonant.SoftFalcon("Acrobot-v1", seed=0).learn(20_000)
    observations = np.tile(agent.seen.states.astype(np.float32), (100, 1))
    seconds = {1: [], 2: []}
    for threads in (1, 2) * 7:
        numba.config.NUMBA_NUM_THREADS = threads
        seconds[threads] += repeat(lambda: agent.predict(observations), number=1, repeat=1)
    return min(seconds[1]) / min(seconds[2])
