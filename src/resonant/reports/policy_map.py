"""A policy's action over each pair of the features that sway it most, with the rest held at a typical state."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from time import perf_counter
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from resonant.agents.agent import Agent
from resonant.reports.allowance import Allowance, shortened
from resonant.reports.survey import Survey, decisions, extent, thresholds
from resonant.rules.policy import Policy
from resonant.spaces.features import Feature

SECONDS = 0.6
RANKING_SECONDS = 0.2
MOST_AXES = 6
FINEST = 72  # cells along an axis
DOTS = 300


@dataclass(frozen=True)
class Axis:
    feature: int
    values: np.ndarray  # at the middle of each cell
    span: tuple[float, float] | None  # None where each cell is one whole value

    @classmethod
    def over(cls, index: int, feature: Feature, met: np.ndarray, marks: list[float], cells: int) -> Axis:
        low, high = extent(feature, [*np.quantile(met, (0.005, 0.995), method="nearest"), *marks])
        if not feature.is_real and high - low < cells:
            return cls(index, np.arange(low, high + 1), None)
        if feature.kind == "category":  # too many to draw, and in no order: the commonest will do
            values, counts = np.unique(met, return_counts=True)
            return cls(index, np.sort(values[np.argsort(-counts, kind="stable")[:cells]]), None)
        middles, half = np.linspace(low, high, cells), (high - low) / (cells - 1) / 2
        values = middles.astype(feature.kind).astype(float) if feature.is_real else middles.round()
        return cls(index, values, (low - half, high + half))

    def place(self, value: float) -> float | None:
        """How far along the axis the value lies, from 0 to 1; None if it is not on it."""
        if self.span:
            share = (value - self.span[0]) / (self.span[1] - self.span[0])
            return round(float(share), 3) if 0 <= share <= 1 else None
        cell = int(np.searchsorted(self.values, value))
        return round((cell + 0.5) / len(self.values), 4) if value in self.values[cell : cell + 1] else None

    def ticks(self, feature: Feature) -> list[tuple[float | None, str]]:
        if self.span is None:
            values = self.values[:: -(-len(self.values) // (8 if feature.labels else 16))]
            return [(self.place(value), shortened(feature.format(value), 14)) for value in values]
        rounded = MaxNLocator(6, integer=not feature.is_real).tick_values(*self.span)
        return [(self.place(value), f"{value + 0:.8g}") for value in rounded if self.place(value) is not None]


def by_influence(policy: Policy, survey: Survey) -> list[int]:
    """The features, first those that change the most actions when shuffled among the states."""
    states, count = survey.states, len(policy.task.features)
    rows = int(np.clip(_affordable(policy, states, RANKING_SECONDS) / count, 4, 300))
    sample, donors = (states[np.random.default_rng(seed).integers(len(states), size=rows)] for seed in (0, 1))
    usual, changes, allowance = decisions(policy, sample), np.zeros(count), Allowance(2 * RANKING_SECONDS)
    for index in range(count):
        shuffled = sample.copy()
        shuffled[:, index] = donors[:, index]
        changes[index] = (decisions(policy, shuffled) != usual).mean()
        if allowance.used > 1:
            break
    return np.argsort(-changes, kind="stable").tolist()


def policy_map(policy: Policy, survey: Survey, ranked: list[int]) -> tuple[list[Axis], dict[str, Any]]:
    """The axes, and what the page needs to draw the maps. A single feature makes a strip."""
    features, states, marks = policy.task.features, survey.states, thresholds(policy)
    met = np.concatenate([states, policy.seen.states]) if isinstance(policy, Agent) else states
    cells = int(np.clip((_affordable(policy, states, SECONDS) / 3) ** (0.5 if len(ranked) > 1 else 1), 8, FINEST))
    axes = [Axis.over(index, features[index], met[:, index], marks[index], cells) for index in ranked[:MOST_AXES]]
    typical = _typical(states, np.array([feature.kind == "category" for feature in features]))
    pairs: list[tuple[int, ...]] = sorted(combinations(range(len(axes)), 2), key=max) or [(0,)]
    maps, allowance = [], Allowance(SECONDS)
    for pair in pairs:
        chosen = sorted(pair, key=lambda axis: axes[axis].feature)
        mesh = np.meshgrid(*(axes[axis].values for axis in chosen))
        grid = np.tile(typical, (mesh[0].size, 1))
        for axis, values in zip(chosen, mesh, strict=True):
            grid[:, axes[axis].feature] = values.ravel()
        maps.append({"axes": chosen, "actions": decisions(policy, grid).tolist()})
        if allowance.used > 1:
            break
    dots = np.random.default_rng(0).permutation(len(states))[: 0 if survey.origin == "spread" else DOTS]
    return axes, {
        "axes": [
            {
                "name": shortened(features[axis.feature].name, 40),
                "cells": [reading(features[axis.feature], value) for value in axis.values],
                "ticks": axis.ticks(features[axis.feature]),
                "whole": axis.span is None,
                "held": reading(features[axis.feature], typical[axis.feature]),
                "dots": [axis.place(value) for value in states[dots, axis.feature]],
            }
            for axis in axes
        ],
        "maps": maps,
        "dots": survey.actions[dots].tolist(),
        "others": len(features) - len(axes),
    }


def reading(feature: Feature, value: float) -> str:
    """A value at a glance: four digits of a real number, or more where they would not reach its decimal point."""
    if not feature.is_real:
        return shortened(feature.format(value), 24)
    return f"{value:.1f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def _typical(states: np.ndarray, unordered: np.ndarray) -> np.ndarray:
    """The state nearest to the median. The median itself may be one that cannot occur."""
    gaps = np.abs(states - np.quantile(states, 0.5, axis=0, method="nearest"))
    scaled = np.where(unordered, gaps > 0, gaps / np.maximum(gaps.mean(axis=0), np.finfo(float).tiny))
    return states[scaled.sum(axis=1).argmin()]


def _affordable(policy: Policy, states: np.ndarray, seconds: float) -> float:
    """About how many decisions fit into the time."""
    decisions(policy, states[:1])  # loads the kernel
    start = perf_counter()
    return seconds * len(decisions(policy, np.resize(states, (32, states.shape[1])))) / (perf_counter() - start)
