"""Bringing a model of an earlier format up to date, in place. What comes out is checked like any other model."""

from typing import Any

import numpy as np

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
