"""Files as people save them give the same log as a clean one, or a message that names the place."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

from resonant import read_log
from resonant.logs import table

CLEAN = """time,T,mode,heater,reward
2024-02-01 23:58,20.5,day,ON,-1200.5
2024-02-01 23:59,21.25,day,ON,0.5
2024-02-02 00:00,22,night,OFF,-2
2024-02-02 00:01,21.5,night,OFF,3
"""
LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("-1200", "\N{MINUS SIGN}1.200"),
    "quoted thousands": CLEAN.replace("-1200.5", '"(1,200.5)"'),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "units in Windows-1252": CLEAN.replace(",T,", ", T (°C) ,").encode("cp1252"),
    "a title": f'Boiler "2"\nTag,heater\n\n{CLEAN}',
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,,\n",
    "units and totals": "\n".join([LINES[0], ",°C,,,$", *LINES[1:], "Total,85.25,,,-1199"]),
    "a separator ends each row": "\n".join([LINES[0], *(f"{line}," for line in LINES[1:])]),
    "day first": CLEAN.replace("2024-02-01", "01/02/2024").replace("2024-02-02", "02/02/2024"),
    "month first": CLEAN.replace("2024-02-01", "02/01/2024").replace("2024-02-02", "02/02/2024"),
    "newest first": "\n".join([LINES[0], *LINES[:0:-1]]),
    "another name for time": CLEAN.replace("time", "Stamp"),
    "row numbers": "\n".join(f"{number - 1 if number else ''},{line}" for number, line in enumerate(LINES)),
    "spaces": CLEAN.replace(",", " , "),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "plant.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, **{"actions": ["heater"], **options})

    return read


def assert_is_the_clean_log(log):
    assert [(each.name, each.labels) for each in log.columns] == [
        ("T", ()),
        ("mode", ("day", "night")),
        ("heater", ("OFF", "ON")),
    ]
    assert log.table.tolist() == [[20.5, 0, 1], [21.25, 0, 1], [22, 1, 0], [21.5, 1, 0]]
    assert log.rewards.tolist() == [-1200.5, 0.5, -2, 3]
    assert log.continues.tolist() == [True, True, True, False]
    assert not log.terminated.any(), "the end of a log is not the end of the task"


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_reads_as_the_clean_one(read, way):
    assert_is_the_clean_log(read(SAVED[way]))


def test_a_data_frame_and_parquet_read_as_the_clean_file(tmp_path):
    (tmp_path / "plant.csv").write_text(CLEAN)
    frame = pd.read_csv(tmp_path / "plant.csv", index_col="time", parse_dates=True)
    frame.to_parquet(tmp_path / "plant.parquet")
    assert_is_the_clean_log(read_log(frame, actions="heater"))
    assert_is_the_clean_log(read_log(tmp_path / "plant.parquet", actions="heater"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("21.25", "about 21"), {}, "column T, row 3: 'about 21' is not a number"),
        (CLEAN.replace("20.5", "20 C").replace("21.25", "70 F"), {}, "column T, row 3: .* another unit"),
        (CLEAN.replace("21.25", "2O"), {}, "column T, row 3: '2O' has a unit or a letter"),
        ("T heater\n20 1\n", {}, "only one column, T heater"),
        ("T;heater\n1,234;1\n2,345;0\n", {}, "column T, row 2: '1,234' may have a decimal comma"),
        (CLEAN.replace("21.25", "21,25"), {}, "row 3: it has more cells"),
        (CLEAN.replace("2024-02-02 00:00", "soon"), {}, "column time, row 4: 'soon' is not a time"),
        (CLEAN.replace("21.25", "1e99"), {}, "column T, row 3: .* finite number"),
        (CLEAN.replace("mode", "T"), {"features": "T"}, "columns 2 and 3 are all called T"),
        (CLEAN, {"actions": "heeter"}, "no column heeter; did you mean heater"),
        (CLEAN, {"features": ["T", "heater"]}, "heater is used 2 times"),
        (CLEAN, {"terminated": "T"}, "column T, row 2: '20.5' is neither 0 nor 1"),
        (CLEAN, {"reward": "-ABS(Temp - 1)"}, "Temp"),
        (CLEAN, {"action_space": gymnasium.spaces.Discrete(3)}, r"needs a Discrete\(2\)"),
        ("T,heater\n1,0\n2,7\n", {"action_space": gymnasium.spaces.Box(0, 5)}, "column heater, row 3: 7 is outside"),
        (LINES[0], {}, "has no rows"),
        ("", {}, "no header row"),
    ],
)
def test_what_is_unclear_is_refused_by_name(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_the_decimal_mark_can_be_given(read):
    assert [read("T;heater\n1,234;1\n", decimal=mark).states[0, 0] for mark in ",."] == [1.234, 1234]


def test_gaps_missing_values_and_endings_cut_the_log(read):
    rows = ["0,1,0,", "1,2,0,", "2,Bad,0,", "3,4,0,", "4,5,0,", "6,6,0,", "7,7,0,yes", "8,8,0,", "9,9,0,"]
    with pytest.warns(UserWarning, match="left out 1 row with a missing value"):
        log = read("\n".join(["time,T,heater,terminated", *rows]))
    assert [log.states[first:end, 0].tolist() for first, end in log.stretches] == [[1, 2], [4, 5], [6, 7], [8, 9]]
    assert log.states[log.terminated, 0].tolist() == [7]
    assert log.states[log.begins, 0].tolist() == [1, 8]
    assert not len(log.episodes)


def test_machines_that_are_logged_in_turn_are_parted(read):
    log = read("episode,T,heater\na,1,0\nb,10,0\na,2,0\nb,20,0\na,3,0\nb,30,0\n")
    assert [log.states[first:end, 0].tolist() for first, end in log.stretches] == [[1, 2, 3], [10, 20, 30]]


def test_a_reward_formula_sees_the_action_and_the_next_row(read):
    log = read("T,heater\n40,10\n47,20\n52,0\n", reward="-ABS(T - 50) - heater / 10")
    assert log.rewards[:2].tolist() == [-4, -4]


def test_a_log_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_CELLS", 15)
    with pytest.raises(ValueError, match="more than the limit of 15 cells"):
        read(CLEAN)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_data_set_is_read_by_its_id(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = EpisodeBuffer(
        observations=np.arange(6.0).reshape(3, 2),
        actions=[1, 0],
        rewards=[0.5, 2.0],
        terminations=[False, True],
        truncations=[False, False],
    )
    spaces = {
        "observation_space": gymnasium.spaces.Box(0, 9, (2,), float),
        "action_space": gymnasium.spaces.Discrete(2),
    }
    minari.create_dataset_from_buffers("plant/two-v0", [episode, episode], **spaces)
    log = read_log("plant/two-v0")
    assert log.table.tolist() == [[0, 1, 1], [2, 3, 0]] * 2
    assert log.returns(log.episodes).tolist() == [2.5, 2.5]
    assert log.action_space == spaces["action_space"]
