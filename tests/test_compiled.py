import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import resonant
from resonant.compiled import pick, random_stream, uniform

PROGRAM = "from resonant.compiled import *; print(uniform(random_stream(0)), uniform.stats.cache_path)"


def start(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def test_the_stream_is_splitmix64():
    assert uniform(np.zeros(1, np.uint64)) == (0xE220A8397B1DCDAF >> 11) / 2**53  # the reference's first output
    stream = random_stream(0)
    assert stats.kstest([uniform(stream) for _ in range(5000)], "uniform").pvalue > 0.01


def test_a_pick_follows_the_weights():
    assert [pick(np.array([0.0, 1, 0, 3, 0]), draw) for draw in (0, 0.24, 0.25, 1 - 1e-16)] == [1, 1, 3, 3]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Plain files stand where the cache folders would go, which stops even root.
    shutil.copytree(Path(resonant.__file__).parent, tmp_path / "resonant", ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := tmp_path / "resonant" / "compiled" / "__pycache__").touch()
    process = start(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert process.communicate()[0].split() == [str(uniform(random_stream(0))), "None"]


def test_a_cached_kernel_is_compiled_again_when_a_module_that_it_imports_changes(tmp_path):
    shutil.copytree(Path(resonant.__file__).parent, tmp_path / "resonant", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "resonant" / "caller.py").write_text(
        "from resonant.compiled import kernel\nfrom resonant.callee import N\n@kernel\ndef f():\n    return N"
    )
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "resonant" / "callee.py").write_text(f"N = {value}")
        program = "from resonant.caller import f; print(f(), len(f.stats.cache_hits), end='')"
        printed.append(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True))
    assert printed == ["1 0", "1 1", "22 0"]


def test_several_processes_can_fill_an_empty_cache_at_once(tmp_path):
    processes = [start(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    printed = [process.communicate()[0] for process in processes]
    printed.append(start(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0])
    assert {text.split()[0] for text in printed} == {str(uniform(random_stream(0)))}
    assert list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_an_empty_file_in_the_cache_is_written_again(tmp_path, pattern):
    expected = start(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0]
    (damaged := next(tmp_path.rglob(pattern))).write_bytes(b"")
    assert start(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == expected
    assert damaged.stat().st_size


def test_every_agent_runs_with_compilation_switched_off():
    program = """from resonant.agents import AGENTS, agent_type
for name in AGENTS:
    print(agent_type(name)("CartPole-v1").insert_rules("IF pole_angle > 0 THEN 1").learn(60).predict([0] * 4)[0])"""
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert len(printed.split()) == 3
