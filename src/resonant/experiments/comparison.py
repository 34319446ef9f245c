"""The result of a comparison, as a summary, tidy tables and learning curves."""

from __future__ import annotations

import csv
import io
import re
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from math import isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from resonant.experience.history import History
from resonant.experiments.runs import Outcome
from resonant.messages import listing
from resonant.reports.curves import draw_curves, mean_and_spread, new_figure, save_figure
from resonant.storage.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUTPUTS = EPISODES, RUNS, SUMMARY, CURVES = "episodes.csv", "runs.csv", "summary.txt", "curves.png"
CURVE_POINTS = 40


class Failure(NamedTuple):
    agent: str
    seed: int
    error: Exception

    @property
    def reason(self) -> str:
        return " ".join(f"{type(self.error).__name__}: {self.error}".split())


class Scores(NamedTuple):
    """One run in four numbers; NaN where it finished no episode, or the task reports no success."""

    training_return: float
    final_return: float  # over the last tenth of its training episodes
    evaluation_return: float
    evaluation_success: float

    @classmethod
    def of(cls, outcome: Outcome) -> Scores:
        returns, success = np.array(outcome.history.returns or [nan]), outcome.evaluation.success_rate
        final = returns[-max(len(returns) // 10, 1) :]
        return cls(
            float(returns.mean()), float(final.mean()), outcome.evaluation.mean, nan if success is None else success
        )


@dataclass(frozen=True, repr=False)
class Comparison:
    """Printing it gives the summary table."""

    task: str
    steps: int | None
    episodes: int | None
    outcomes: dict[str, dict[int, Outcome]]  # by label, then by seed
    failures: list[Failure]
    reused: int  # how many runs had been kept by an earlier call

    def scores(self, label: str) -> list[Scores]:
        return [Scores.of(outcome) for outcome in self.outcomes[label].values()]

    def __repr__(self) -> str:
        rows = [["agent", "runs", "all training", "last tenth", "evaluation", "success"]]
        for label, runs in self.outcomes.items():
            columns = np.reshape(self.scores(label), (-1, 4)) * (1, 1, 1, 100)
            cells = map(_estimate, *mean_and_spread(columns), ("", "", "", "%"))
            rows.append([label, str(len(runs)), *cells])
        if all(row[-1] == "-" for row in rows[1:]):
            rows = [row[:-1] for row in rows]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        budget = " or ".join(f"{n:,} {unit}" for n, unit in ((self.steps, "steps"), (self.episodes, "episodes")) if n)
        lines = [f"{self.task}, {budget} a run. Mean return over seeds ± its 95% confidence interval.", ""]
        lines += ["   ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows]
        seeds: dict[tuple[str, str], list[int]] = {}
        for failure in self.failures:
            seeds.setdefault((failure.agent, failure.reason), []).append(failure.seed)
        if seeds:
            lines += ["", f"These runs failed and are left out above; {SUMMARY} has their tracebacks:"]
            lines += [f"  {label}, seed {listing(failed)}: {reason}" for (label, reason), failed in seeds.items()]
        return "\n".join(lines)

    def figure(self) -> Figure:
        """Each agent's return during training, over steps unless only episodes were counted."""
        histories = {label: [run.history for run in runs.values()] for label, runs in self.outcomes.items() if runs}
        by_steps = self.steps is not None
        longest = max((run.steps for runs in self.outcomes.values() for run in runs.values()), default=1)
        end = longest if by_steps else self.episodes or 1
        marks = np.unique(np.ceil(np.linspace(0, end, CURVE_POINTS + 1)[1:]))
        curves = {label: [_curve(history, marks, by_steps) for history in runs] for label, runs in histories.items()}
        figure, (axes,) = new_figure(size=(8, 4.4 + 0.2 * len(curves)))
        title = f"{self.task}: mean over seeds, with its 95% confidence band"
        unit = "steps" if by_steps else "episodes"
        draw_curves(axes, marks, curves, title=title, xlabel=unit, ylabel="return in training", legend="below")
        return figure

    def write(self, out: Path) -> None:
        write_atomically(out / EPISODES, _csv(self._episode_rows()))
        write_atomically(out / RUNS, _csv(self._run_rows()))
        tracebacks = (
            f"\n{label}, seed {seed}:\n{''.join(traceback.format_exception(error))}"
            for label, seed, error in self.failures
        )
        write_atomically(out / SUMMARY, f"{self}\n{''.join(tracebacks)}")
        save_figure(self.figure(), out / CURVES)

    def _episode_rows(self) -> Iterator[Sequence[Any]]:
        yield "agent", "seed", "episode", "step", "length", "return", "success"
        for label, runs in self.outcomes.items():
            text = _inert(label)
            for seed, outcome in runs.items():
                history = outcome.history
                successes = ("" if isnan(success) else int(success) for success in history.successes)
                columns = count(1), accumulate(history.lengths), history.lengths, history.returns, successes
                yield from ((text, seed, *cells) for cells in zip(*columns, strict=False))

    def _run_rows(self) -> Iterator[Sequence[Any]]:
        yield "agent", "seed", "steps", "episodes", *Scores._fields, "error"
        for label, runs in self.outcomes.items():
            for seed, outcome in runs.items():
                scores = ("" if isnan(score) else score for score in Scores.of(outcome))
                yield _inert(label), seed, outcome.steps, len(outcome.history.returns), *scores, ""
        for failure in self.failures:
            yield _inert(failure.agent), failure.seed, *[""] * (2 + len(Scores._fields)), _inert(failure.reason)


def _curve(history: History, marks: np.ndarray, by_steps: bool) -> np.ndarray:
    """At each mark, the mean return of the episodes that ended since the one before, or else of the latest to end."""
    ends = np.cumsum(history.lengths) if by_steps else np.arange(1, len(history.returns) + 1)
    totals = np.concatenate([[0], np.cumsum(history.returns)])
    last = np.searchsorted(ends, marks, side="right")
    first = np.clip(np.concatenate([[0], last[:-1]]), 0, np.maximum(last - 1, 0))
    return np.where(last > 0, (totals[last] - totals[first]) / np.maximum(last - first, 1), nan)


def _estimate(mean: float, spread: float, unit: str) -> str:
    if isnan(mean):
        return "-"
    return f"{mean:.4g}{unit}" + ("" if isnan(spread) else f" ± {float(f'{spread:.2g}'):g}")


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Some split at ; too."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text)


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    with io.StringIO() as text:
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()
