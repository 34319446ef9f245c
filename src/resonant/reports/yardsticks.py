"""How good a policy is: a verdict in words, and the bars that bear it out."""

from typing import Literal, NamedTuple

import numpy as np

from resonant.evaluation import CLEAR, Evaluation
from resonant.logs.agreement import Agreement
from resonant.reports.text import counted, figure, shortened

STUB = 0.04  # of the track, so that the worst score has a bar too
SHOWN_PARTS = 3


class Bar(NamedTuple):
    kind: Literal["policy", "goal", "other"]
    label: str
    value: str
    length: float  # from 0 to 1
    detail: str = ""


class Yardstick(NamedTuple):
    verdict: str
    tone: Literal["good", "fair", "poor"]
    measure: str
    bars: list[Bar]


def against_random(score: Evaluation, random: Evaluation | None, goal: float | None) -> Yardstick:
    means = [score.mean, *([random.mean] if random else []), *([] if goal is None else [goal])]
    low, high = min(*means, 0), max(means)  # so that a longer bar is a better score, whatever the sign

    def length(mean: float) -> float:
        return STUB + (1 - STUB) * (mean - low) / (high - low) if high > low else 0.5

    def bar(kind: Literal["policy", "other"], label: str, played: Evaluation) -> Bar:
        error = np.format_float_positional(played.standard_error, 2, fractional=False, trim="-")
        success = "" if played.success_rate is None else f", {played.success_rate:.0%} successful"
        detail = f"{counted(len(played.returns), 'episode')}, {played.outline}{success}"
        return Bar(kind, label, f"{figure(played.mean)} ± {error}", length(played.mean), detail)

    bars = [bar("policy", "This policy", score)]
    if goal is not None:
        bars.append(Bar("goal", "The task's goal", figure(goal), length(goal)))
    if random:
        bars.append(bar("other", "Random play", random))
    measure = "Mean return: the rewards of an episode, added up. Higher is better."
    return Yardstick(*_verdict(score, random, goal), measure + " The task states no goal." * (goal is None), bars)


def _verdict(
    score: Evaluation, random: Evaluation | None, goal: float | None
) -> tuple[str, Literal["good", "fair", "poor"]]:
    if random and not score.beats(random):
        return "Worse than random play" if random.beats(score) else "No better than random play", "poor"
    if goal is None:
        return ("Better than random play", "good") if random else ("There is nothing to compare it with", "fair")
    if score.ending_counts["capped"]:
        return "Episodes were cut short, so the goal cannot be judged", "fair"
    if score.mean >= goal:
        return "Reaches the task's goal", "good"
    if goal - score.mean < CLEAR * score.standard_error:
        return "Just short of the task's goal, which may be chance", "fair"
    return "Better than random play, but short of the goal" if random else "Short of the task's goal", "fair"


def against_log(agreements: list[Agreement], rows: int) -> list[Yardstick]:
    """One for each of the first few parts of the action."""
    return [_agreement(each, rows) for each in agreements[:SHOWN_PARTS]]


def _agreement(found: Agreement, rows: int) -> Yardstick:
    part, figures = shortened(found.part, 40), np.array(found[2:])
    constant = "Always the commonest action" if found.is_share else "Always the mean action"
    labels = "These rules", "Repeating the last action", constant
    if found.is_share:
        texts, lengths = [f"{each:.1%}" for each in figures], figures
        measure = f"The share of the log's {rows:,} rows with the same {part}. Higher is closer."
        verdict, is_telling = f"Matches the logged {part} on {texts[0]} of rows", found.rules > found.constant
    else:
        texts = [f"{each:.3g}" if np.isfinite(each) else "none" for each in figures]
        lengths = np.nan_to_num(figures / (np.nanmax(figures) or 1))
        measure = f"The typical (RMS) distance from the logged {part}, over {rows:,} rows. Lower is closer."
        verdict, is_telling = f"Follows the logged {part} to about {texts[0]}", found.rules < found.constant
    measure += " It says how alike they are, not which controls better."
    bars = [Bar("other", *each) for each in zip(labels, texts, lengths.tolist(), strict=True)]
    bars[0] = bars[0]._replace(kind="policy")
    if np.isnan(found.rules):
        return Yardstick("Leaves some of the log's rows undecided", "poor", measure, bars)
    if not is_telling:
        return Yardstick(f"No closer to the logged {part} than a constant is", "poor", measure, bars)
    if found.is_beaten:
        return Yardstick(f"{verdict}; repeating the last action comes closer", "fair", measure, bars)
    return Yardstick(verdict, "good", measure, bars)
