"""A policy's action over each pair of the variables that sway it most, with all else as in one typical situation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from resonant.agents.agent import Agent
from resonant.reports.situations import Situations, extent, thresholds
from resonant.reports.text import rounded, shortened
from resonant.rules.explanation import reading
from resonant.rules.policy import Policy
from resonant.spaces.features import Feature
from resonant.spaces.formula import LastAction

MOST_AXES = 4  # which make six maps
FINEST, COARSE, MANY_VARIABLES = 56, 24, 20  # cells along an axis; fewer beyond so many variables, as decisions slow
DOTS = 300
NEAR = 0.3  # standard deviations of the held variables, within which a state belongs on a map
FEWEST_NEAR = 0.15  # the share of states that do so in any case, since many variables leave none near
REACH = 0.08  # of an axis: how far around it a state makes the map known


@dataclass(frozen=True)
class Axis:
    variable: int
    values: np.ndarray  # at the middle of each cell
    span: tuple[float, float] | None  # None where each cell is one whole value

    @classmethod
    def over(cls, index: int, feature: Feature, met: np.ndarray, marks: list[float], cells: int) -> Axis:
        if feature.is_real and np.ptp(met) and not (met % 1).any():  # a count, whatever its type
            feature = replace(feature, kind="integer", low=min([met.min(), *marks]) // 1)
        low, high = extent(feature, [*np.quantile(met, (0.002, 0.998), method="nearest"), *marks])
        if not feature.is_real and high - low < cells:
            return cls(index, np.arange(low, high + 1), None)
        if feature.kind == "category":  # too many to draw, and in no order: the commonest will do
            values, counts = np.unique(met, return_counts=True)
            return cls(index, np.sort(values[np.argsort(-counts, kind="stable")[:cells]]), None)
        middles, half = np.linspace(low, high, cells), (high - low) / (cells - 1) / 2
        values = middles.astype(feature.kind).astype(float) if feature.is_real else middles.round()
        return cls(index, values, (low - half, high + half))

    def places(self, states: np.ndarray) -> np.ndarray:
        """How far along the axis each state lies, from 0 to 1; NaN if it is not on it."""
        values = states[:, self.variable]
        if self.span:
            shares = (values - self.span[0]) / (self.span[1] - self.span[0])
            return np.where((shares >= 0) & (shares <= 1), shares.round(3), np.nan)
        cells = np.searchsorted(self.values, values)
        return np.where(np.isin(values, self.values), (cells + 0.5) / len(self.values), np.nan)

    def reaches(self, states: np.ndarray) -> np.ndarray:
        """States x cells: whether the cell is close to the state."""
        middles = (np.arange(len(self.values)) + 0.5) / len(self.values)
        return np.abs(self.places(states)[:, None] - middles) <= max(REACH if self.span else 0, 0.51 / len(middles))


class PolicyMap:
    """`sway` has a number for each variable, and `parts` are those of the action that the page draws."""

    def __init__(self, policy: Policy, met: Situations, sway: np.ndarray, parts: list[int], is_real: bool) -> None:
        self._policy, self._parts, variables = policy, parts, policy.task.variables
        states = met.states if is_real else met.states[:0]
        self._known = np.concatenate([states, policy.seen.states]) if isinstance(policy, Agent) else states
        extents, marks = np.concatenate([met.states, self._known]), thresholds(policy)
        ranked = np.argsort(-sway, kind="stable")[: np.clip(np.count_nonzero(sway), 1, MOST_AXES)].tolist()
        cells = FINEST if len(variables) <= MANY_VARIABLES else COARSE
        self.axes = [Axis.over(index, variables[index], extents[:, index], marks[index], cells) for index in ranked]
        self._is_category = np.array([each.kind == "category" for each in variables])
        self._typical = met.take(np.array([_typical(met.states, self._is_category)]))
        self._remembered, is_alike = [], np.ones(len(met.states), bool)
        for formula, column, held in zip(policy.program.recalled, met.memories.T, *self._typical.memories, strict=True):
            if isinstance(formula, LastAction) and column.any():  # it bounds or sets the action as a feature would
                part = policy.task.actions.parts[formula.part]
                is_alike &= np.abs(column - held) <= NEAR * column.std() * (part.kind != "category")
                self._remembered.append(shortened(f"last {part.name} = {reading(part, held)}", 64))
        self._dots = states[is_alike[: len(states)]]
        self._weights = sway / (sway.max() or 1) / extents.std(axis=0).clip(1e-30)

    def data(self) -> dict[str, Any]:
        """A single variable makes a strip."""
        pairs: list[tuple[int, ...]] = sorted(combinations(range(len(self.axes)), 2), key=max) or [(0,)]
        return {
            "axes": list(map(self._axis, self.axes)),
            "maps": [self._map(sorted(pair, key=lambda axis: self.axes[axis].variable)) for pair in pairs],
            "remembered": self._remembered[:MOST_AXES],
            "others": len(self._policy.task.variables) - len(self.axes),
        }

    def _axis(self, axis: Axis) -> dict[str, Any]:
        feature = self._policy.task.variables[axis.variable]
        return {
            "name": shortened(feature.name, 40),
            "cells": [shortened(reading(feature, value), 24) for value in axis.values],
            "span": axis.span,
            "held": shortened(reading(feature, self._typical.states[0, axis.variable]), 24),
        }

    def _map(self, chosen: list[int]) -> dict[str, Any]:
        policy, axes = self._policy, [self.axes[index] for index in chosen]
        mesh = np.meshgrid(*(axis.values for axis in axes))
        grid = self._typical.take(np.zeros(mesh[0].size, int))
        grid.flags[:] = True
        for axis, values in zip(axes, mesh, strict=True):
            grid.states[:, axis.variable] = values.ravel()
        actions, dots = grid.actions(policy), self._near(self._dots, axes)[:DOTS]
        is_held = np.zeros(actions.shape, bool)
        if not policy.task.actions.is_enumerated:
            limits = grid.matched(policy).allowed()
            is_held = policy.task.actions.is_free & ((actions <= limits.low) | (actions >= limits.high))
        return {
            "axes": chosen,
            "actions": [rounded(actions[:, part]) for part in self._parts],
            "limited": [_bits(is_held[:, part]) for part in self._parts],
            "known": _bits(self._is_known(axes) if isinstance(policy, Agent) else np.ones(len(actions), bool)),
            "dots": [rounded(axis.places(dots)) for axis in axes],
        }

    def _near(self, states: np.ndarray, axes: list[Axis]) -> np.ndarray:
        """Those that resemble the typical state in the variables that are held and matter."""
        gaps = (states - self._typical.states) * self._weights
        gaps[:, [axis.variable for axis in axes]] = 0
        distances = np.linalg.norm(gaps, axis=1)[is_alike := ~gaps[:, self._is_category].any(axis=1)]
        return states[is_alike][distances <= max(NEAR, np.quantile([*distances, 0], FEWEST_NEAR))]

    def _is_known(self, axes: list[Axis]) -> np.ndarray:
        near = self._near(self._known, axes)
        across, *up = (axis.reaches(near).astype(np.float32) for axis in axes)
        return (up[0].T @ across if up else across.sum(axis=0)).ravel() > 0


def _bits(flags: np.ndarray) -> str:
    return "".join("01"[flag] for flag in flags.tolist())


def _typical(states: np.ndarray, unordered: np.ndarray) -> int:
    """The row nearest to the median. The median itself may be a state that cannot occur."""
    gaps = np.abs(states - np.quantile(states, 0.5, axis=0, method="nearest"))
    scaled = np.where(unordered, gaps > 0, gaps / np.maximum(gaps.mean(axis=0), np.finfo(float).tiny))
    return int(scaled.sum(axis=1).argmin())
