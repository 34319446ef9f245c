import errno
import json
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import resonant
from resonant.storage import model_file
from resonant.storage.files import read_text, write_atomically
from resonant.storage.model_file import Snapshot, write_model


@pytest.fixture
def agent():
    return resonant.Falcon("CartPole-v1", seed=0).insert_rules("IF pole_angle > 0 THEN 1").learn(50)


@pytest.fixture
def path(agent, tmp_path):
    agent.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_cut_or_damaged_file_is_refused(path):
    whole, chance = path.read_bytes(), random.Random(0)
    for _ in range(150):
        at = chance.randrange(len(whole))
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"damaged|not a Resonant model|format version"):
                resonant.load(path)


def test_a_header_with_any_value_replaced_loads_or_is_refused(agent, path):
    def places(value):
        keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        for key in keys:
            yield value, key
            yield from places(value[key])

    header, arrays = agent.snapshot()
    header, chance, refused = json.loads(json.dumps(header)), random.Random(0), 0
    for holder, key in list(places(header)):
        kept = holder[key]
        for holder[key] in chance.sample([None, -1, 10**30, 0.5, "x", [], {}, [[9]], float("nan")], 3):
            write_model(path, Snapshot(header, arrays))
            try:
                assert resonant.load(path).predict(np.zeros(4))[0] in (0, 1)
            except ValueError:
                refused += 1
        holder[key] = kept
    assert refused > 100


def test_a_foreign_or_newer_file_is_refused(agent, path, monkeypatch):
    safetensors.numpy.save_file({"weights": np.zeros(3)}, path)
    with pytest.raises(ValueError, match="not a Resonant model"):
        resonant.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 3)
        agent.save(path)
    with pytest.raises(ValueError, match=r"format version 3.*upgrade"):
        resonant.load(path)


def test_a_module_is_imported_only_when_the_user_passes_it(agent, path, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(
        "import gymnasium\ngymnasium.register('Planted-v0', 'gymnasium.envs.classic_control:CartPoleEnv')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    snapshot = agent.snapshot()
    snapshot.header["task"]["source"]["id"] = "planted:Planted-v0"
    write_model(path, snapshot)
    with pytest.raises(ValueError, match="--env planted:Planted-v0"):
        resonant.load(path).learn(1)
    assert "planted" not in sys.modules
    assert resonant.load(path, env="planted:Planted-v0").learn(1).steps == 51


def test_a_full_disk_leaves_the_previous_model_whole(agent, path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"cannot write .*model: No space"):
        agent.learn(10).save(path)
    assert resonant.load(path).steps == 50
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX resource limits")
def test_a_process_killed_in_the_middle_of_a_write_leaves_the_previous_model_whole(path):
    # The system kills a process at the moment that it writes past its limit on file size.
    program = (
        "import resource, signal, sys; from resonant.storage.files import write_atomically;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); write_atomically(sys.argv[1], bytes(10**6))"
    )
    assert subprocess.run([sys.executable, "-c", program, path], check=False).returncode == -signal.SIGXFSZ
    assert resonant.load(path).steps == 50


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_file_stays_private(path):
    path.chmod(0o600)
    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "text").write_bytes("one\r\ntwö\r".encode(encoding))
    assert read_text(tmp_path / "text", 100) == "one\ntwö\n"
    with pytest.raises(ValueError, match="limit of 5 bytes"):
        read_text(tmp_path / "text", 5)


def test_a_header_may_be_larger_than_the_container_allows_for_its_metadata(path):
    """As that of tens of thousands of long rules is."""
    header, arrays = model_file.read_model(path)
    write_model(path, Snapshot(header | {"more": "x" * 100_000_001}, arrays))
    assert resonant.load(path).steps == 50
    path.unlink()
