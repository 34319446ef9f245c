"""A local Minari data set as a data frame."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import pandas as pd

from resonant.spaces.task import Task


class Dataset(NamedTuple):
    frame: pd.DataFrame
    actions: list[str]
    observation_space: gymnasium.Space
    action_space: gymnasium.Space


def read_minari(source: Any) -> Dataset | None:
    """The data set that the source is, or names by its folder or id; None if it is something else."""
    if isinstance(source, str | os.PathLike):
        store = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
        folders = Path(source), Path(source, "data"), store / source / "data"
        folder = next((each for each in folders if (each / "metadata.json").is_file()), None)
        return None if folder is None or Path(source).is_file() else _tabulate(_open(folder))
    return _tabulate(source) if hasattr(source, "iterate_episodes") else None


def _open(folder: Path) -> Any:
    if find_spec("minari") is None:
        raise ValueError(f"{folder} is a Minari data set; install Resonant's minari extra to read it")
    from minari import MinariDataset  # not load_dataset, which may download

    # Without the spaces, Minari would import and run whatever the file names as its environment.
    if not {"observation_space", "action_space"} <= json.loads((folder / "metadata.json").read_bytes()).keys():
        raise ValueError(f"{folder} does not record its spaces; if you trust it, pass minari.load_dataset's result")
    return MinariDataset(folder)


def _tabulate(dataset: Any) -> Dataset:
    task = Task.from_spaces(dataset.observation_space, dataset.action_space, continuous=True)
    actions = [part.name for part in task.actions.parts]
    episodes = [
        np.column_stack(
            [
                task.features.layout.read_batch(each.observations)[:-1],  # no action was taken in the last
                task.actions.layout.read_batch(each.actions),
                each.rewards,
                each.terminations,
                each.truncations,
                np.full(len(each.rewards), number),
            ]
        )
        for number, each in enumerate(dataset.iterate_episodes())
    ]
    names = [*task.features.names, *actions, "reward", "terminated", "truncated", "episode"]
    frame = pd.DataFrame(np.concatenate([np.empty((0, len(names))), *episodes]), columns=names)
    return Dataset(frame, actions, dataset.observation_space, dataset.action_space)
