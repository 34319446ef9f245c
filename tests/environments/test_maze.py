import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import resonant  # noqa: F401
from resonant.environments.maze import Maze
from resonant.environments.maze_layout import MAX_SIDE, load_layout, parse_layout

LEFT, FORWARD, RIGHT = range(3)
SMALL = "#####\n#..G#\n#S###\n#####\n"


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_passes_gymnasiums_checks(mode):
    check_env(gymnasium.make("resonant/Maze-v0", layout="spurs", render_mode=mode).unwrapped)


def test_shortest_paths_of_the_built_in_mazes():
    lengths = [load_layout(name).shortest_path() for name in ("bend", "snake", "spiral", "tee", "spurs")]
    assert lengths == [8, 17, 14, 8, 13]


@pytest.mark.parametrize(("reward", "expected"), [("steps", [-1] * 10), ("paper", [-1, 2, 2, 2, 2, -1, 2, 2, 2, 3])])
def test_a_walk_worked_out_by_hand(reward, expected):
    maze = Maze("bend", reward, "ansi")
    assert maze.reset()[0].tolist() == [1, 0, 1]
    actions = [LEFT, RIGHT, FORWARD, RIGHT, FORWARD, FORWARD, LEFT, FORWARD, RIGHT, FORWARD]
    walls, rewards, terminated, truncated, infos = zip(*[maze.step(action) for action in actions], strict=True)
    assert walls[0].tolist() == [1, 1, 0]  # the blocked turn still turned
    assert list(rewards) == expected
    assert list(terminated) == [info["is_success"] for info in infos] == [False] * 9 + [True]
    assert not any(truncated)
    assert maze.render().splitlines()[1] == "# # # o o → #"


@pytest.mark.parametrize(("length", "limit"), [(5, 200), (50, 500)])
def test_truncates_later_in_a_larger_maze(tmp_path, length, limit):
    (tmp_path / "row.txt").write_text("S" + "." * (length - 2) + "G")
    maze = Maze(tmp_path / "row.txt")
    maze.reset()
    assert [maze.step(FORWARD)[3] for _ in range(limit)] == [False] * (limit - 1) + [True]


def test_observations_are_not_shared():
    maze = Maze()
    maze.reset()[0][:] = 0
    assert np.array_equal(maze.reset()[0], [1, 0, 1])


@pytest.mark.parametrize(
    "content",
    [
        SMALL.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL.lower().encode("utf-16"),
        ("\n\n  " + SMALL.replace("\n", " \t\n\n  ")).encode(),
        " ".join(SMALL).encode(),
        SMALL.replace(".", " ").encode(),
    ],
)
def test_reads_files_as_people_save_them(tmp_path, content):
    (tmp_path / "maze.txt").write_bytes(content)
    assert load_layout(tmp_path / "maze.txt") == parse_layout(SMALL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n####\n#S.G#\n#####", "line 2: 4 cells where other rows have 5"),
        ("###\n#G#\n###", "lines 1-3: no start"),
        ("S..", "no goal"),
        ("S.G\n..S", "line 2: a second start"),
        ("S.#\n\n##G", "line 3: the goal cannot be reached from the start on line 1"),
        ("S.G\n#x#", "line 2: 'x' is not a cell"),
        (" \n", "empty"),
        ("SG" + "." * MAX_SIDE, "at most 500"),
    ],
)
def test_a_bad_maze_is_named_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        parse_layout(text)


def test_bad_arguments_name_the_choices():
    with pytest.raises(OSError, match="bend, snake"):
        Maze("snail")
    with pytest.raises(ValueError, match="bend, snake"):
        Maze(3)
    with pytest.raises(ValueError, match="'steps' or 'paper'"):
        Maze(reward="goal")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(SMALL)), st.integers(0, 3), st.text("#.SGsg \t\r\n", max_size=4) | st.text(max_size=3))
def test_any_text_gives_a_playable_maze_or_a_clear_error(at, cut, inserted):
    try:
        layout = parse_layout(SMALL[:at] + inserted + SMALL[at + cut :])
    except ValueError as error:
        assert str(error).startswith("maze, line") and "\n" not in str(error)
    else:
        assert layout.shortest_path() >= 1
        assert len(set(map(len, layout.rows))) == 1
