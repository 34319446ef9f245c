"""Bringing a model of an earlier format up to date, in place. What comes out is checked like any other model."""

import math
from functools import reduce
from typing import Any

import numpy as np

# Format 2's codes for what followed a state in the replay buffer, and for who chose the action.
ACTED, CUT, TERMINATED = 0, 1, 3
OWN, WATCHED = 0, 2

Header = dict[str, Any]
Tensors = dict[str, np.ndarray]


def from_format_1(header: Header, arrays: Tensors) -> None:
    if "agent" not in header:  # a kept run of a comparison
        return
    {"soft-falcon": _soft_falcon, "falcon": _falcon, "kohonen": _kohonen}[header["agent"]](header, arrays)
    header["episode_seed"] = 0
    header["task"]["max_episode_steps"] = header.pop("max_episode_steps")
    arrays["seen.due"] = np.array([header.pop("next_to_see")], np.int64)


def _advice(header: Header, arrays: Tensors, order: np.ndarray, overruled: np.ndarray) -> None:
    """Each agent kept its own order of the rules, in which an insertion is a run of rising numbers."""
    rules = header.pop("advice")
    if sorted(order.tolist()) != list(range(len(rules))):
        raise ValueError("its advice does not list each rule once")
    runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
    header["insertions"] = [{"key": "", "rules": [rules[index] for index in run], "vetoes": []} for run in runs[::-1]]
    header["insertions"][0]["vetoes"] = header.pop("vetoes")
    arrays["advice.overruled"] = overruled
    arrays["advice.matches"], arrays["advice.dissent"] = np.zeros((2, len(rules)))
    header["trials"] = {}  # they start afresh


def _soft_falcon(header: Header, arrays: Tensors) -> None:
    _advice(header, arrays, np.argsort(arrays["advice.ranks"]), arrays["advice.overruled"])
    oldest, rows = arrays["diary.rows"].tolist()
    actions = arrays["diary.actions"]  # -1 where none was taken, and -2 where the episode had terminated
    arrays["buffer.status"] = np.select([actions == -1, actions == -2], [CUT, TERMINATED], ACTED).astype(np.int8)
    arrays["buffer.actions"], arrays["buffer.last"] = np.maximum(actions, 0), np.array([rows - 1], np.int64)
    arrays["buffer.origins"] = np.where(arrays["diary.watched"], WATCHED, OWN).astype(np.int8)
    arrays |= {f"buffer.{name}": arrays[f"diary.{name}"] for name in ("states", "allowed", "rewards")}
    arrays["detector.rows"] = np.array([oldest, -1, 0], np.int64)
    if "planner.templates" in arrays:
        words = {"planner": "rmax", ".plan.": ".", "hope": "optimistic", "weight": "count", "scatter": "variance"}
        for name in [name for name in arrays if name.startswith("planner.")]:
            arrays[reduce(lambda text, pair: text.replace(*pair), words.items(), name)] = arrays[name]
        arrays["rmax.noise"], arrays["rmax.steps"] = arrays["planner.plan.chance"], arrays["planner.progress"][:1]
        arrays["rmax.links.shelved"] = np.zeros_like(arrays["rmax.links.count"])
        arrays["rmax.most_ongoing"] = np.zeros(1)
        arrays["rmax.shrinks"], arrays["rmax.effects"] = (
            np.zeros(1, np.int64),
            np.zeros(arrays["rmax.allowed"].shape[1]),
        )
    else:
        _soft_art(arrays)
        steps, episodes, signals, unlearnt = arrays["voters.counts"].tolist()
        counts = {
            "row": rows - 1 - unlearnt,
            "oldest": oldest,
            "steps": steps,
            "episodes": episodes,
            "signals": signals,
        }
        arrays |= {f"local_q.{name}": np.array([max(count, 0)], np.int64) for name, count in counts.items()}
        arrays["local_q.last_rewards"] = arrays["voters.last_rewards"]


def _soft_art(arrays: Tensors) -> None:
    """The trend moves from the last slot to the first."""
    for name in ("templates", "attention", "planes"):
        arrays[f"network.online.{name}"] = np.roll(arrays[f"network.training.{name}"], 1, axis=0)
        arrays[f"network.averaged.{name}"] = np.roll(arrays[f"network.settled.{name}"], 1, axis=0)
    for name in ("means", "variances", "visits"):
        arrays[f"network.{name}"] = np.roll(arrays[f"network.{name}"], 1, axis=0)
    names = "low", "high", "scale", "wait", "updates", "error", "disagreement"
    values = *arrays["network.ranges"], *arrays["network.tally"][1:, None]
    arrays |= {f"network.{name}": array for name, array in zip(names, values, strict=True)}
    arrays |= {f"network.{name}": np.zeros_like(arrays["network.low"]) for name in ("widest", "below", "above")}
    age = min(arrays["voters.counts"][0], 999.0)  # a range settles at its thousandth step, which must not have passed
    arrays["network.age"] = np.full_like(arrays["network.low"], age)
    arrays["network.size"] = np.array([len(arrays["network.visits"])], np.int64)


def _falcon(header: Header, arrays: Tensors) -> None:
    """Its rules weighed in as nodes, and go on doing so."""
    settings, features = header["settings"], header["task"]["features"]
    if header["advice"] or settings["values"] == "template":  # the latter are the presets
        settings["advice"] = "nodes"
    _advice(header, arrays, arrays["advice.order"], arrays["advice.agreement"] < 0.5)
    arrays["advice.dissent"] = 1 - arrays["advice.agreement"]
    arrays["progress.advised"] = np.zeros(1)
    arrays["progress.count"] = np.array([len(arrays["codes.action"])], np.int64)
    arrays["progress.features"] = np.array([len(features)], np.int64)


def _kohonen(header: Header, arrays: Tensors) -> None:
    _advice(header, arrays, arrays["advice.order"], arrays["advice.overruled"])
    settings, actions = header["settings"], arrays["seen.allowed"].shape[1]
    settings["exploration"] = min(1.0, 4 * settings["exploration"])  # it stood beside a second chance, now part of it
    tried = np.unpackbits(arrays["pairs.tried"], axis=1, count=actions)
    arrays["pairs.tried"], arrays["pairs.advantage"] = np.flatnonzero(tried), arrays["pairs.worth"]
    arrays["cells.crowding"], arrays["cells.new_visits"] = arrays["cells.pace"], np.zeros(len(tried), np.int64)
    statistics = arrays["quantiser.statistics"]
    arrays["quantiser.statistics"] = statistics[: 14_000_000 // max(1, statistics[0].size)]  # as many as now have room
    arrays["run.returns"] = arrays["run.episodes"].astype(float)
    arrays["run.episodes"] = np.array([len(arrays["history.returns"])], np.int64)
    arrays["rollout.states"], arrays["rollout.allowed"] = arrays["seen.states"][:0], arrays["seen.allowed"][:0]
    arrays["rollout.actions"], arrays["rollout.rewards"] = np.zeros(0, np.int64), np.zeros(0)
    if settings["method"] == "published":
        stored = arrays["pairs.radius"] >= 1
        _kohonen_memory(arrays, np.argwhere(tried)[stored], arrays["pairs.radius"][stored])


def _kohonen_memory(arrays: Tensors, patterns: np.ndarray, radii: np.ndarray) -> None:
    """The actor was a table of radii. Lay its areas out on a square of plots, each 7 neurons by 9."""
    side, random = max(2, math.ceil(math.sqrt(len(patterns)))), np.random.default_rng(0)
    centres = np.column_stack(np.divmod(np.arange(len(patterns)), side)) * (7, 9) + (3, 4)
    weights = random.random((7 * side, 9 * side, 2))
    weights[tuple(centres.T)] = patterns
    arrays["memory.weights"], arrays["memory.damaged"] = weights, np.zeros(weights.shape[:2], bool)
    arrays["memory.centres"], arrays["memory.radii"] = centres, radii.astype(float)
    arrays["memory.random"] = random.integers(2**64, size=4, dtype=np.uint64)
