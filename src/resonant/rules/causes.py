"""Finding what made a decision, by trying it again with one line or one reading changed."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from resonant.messages import listing
from resonant.rules.explanation import Explanation, Influence, Part
from resonant.rules.frame import Frame
from resonant.rules.printer import format_rule
from resonant.rules.program import Program
from resonant.rules.rule import Rule, Veto

CITED = 3  # NEVER lines in one explanation: more would not be read
MOST_PROBES, PROBES_EACH = 120, 6  # trial states for all variables and for one: a few milliseconds in all
SLIGHT = 0.05  # of the largest influence: anything less is not worth a sentence
USUAL_STATES = 256  # enough to place six quantiles


def explain_rule(frame: Frame, state: np.ndarray, allowed: Any, rule: Rule | None, text: str) -> Explanation:
    """The decision of the written rule that has just matched in this frame."""
    task, wish = frame.program.task, frame.values[frame.program.outputs].copy()
    action = frame.action()
    values = (np.arange(len(allowed)) == action).astype(float) if task.actions.is_enumerated else wish
    parts, meaning = [Part(text, 1.0, values, rule)], "the first rule that matches decides"
    return Explanation(task, state, allowed, action, parts, meaning, True, by_rule=True)


def hindrances(frame: Frame, why: Explanation) -> list[str]:
    """Sentences on what the mask, the NEVER lines and the bounds prevented, in a frame that has just sensed."""
    if not why.task.actions.is_enumerated:
        return [*_passed_over(frame, why), *_moves(frame, why), *_struck_out(why)]
    return [] if why.allowed.all() else [*_passed_over(frame, why), *_barred(frame, why)]


def _passed_over(frame: Frame, why: Explanation) -> Iterator[str]:
    program = frame.program
    if not program.rules:
        return
    real, free = frame.copy(), frame.copy()
    free.values[program.flags] = True
    has_failed = free.run(program.starts.match, program.ends.match)  # in a formula that the real decision never reached
    if not has_failed and (first := int(free.values[program.rule]) - 1) not in (-1, real.match()):
        yield f"Passed over, as its action is not allowed: {format_rule(why.task, program.rules[first])}"


def _barred(frame: Frame, why: Explanation) -> Iterator[str]:
    program, names, unexplained = frame.program, np.array(why.task.actions.names), ~why.allowed
    cited = 0
    for line, start, stop in _vetoes(program):
        if cited < CITED and (barred := unexplained & (_alone(frame, start, stop).values[program.flags] == 0)).any():
            yield f"Not allowed here, by {program.cite(line)}: {listing(names[barred])}."
            unexplained, cited = unexplained & ~barred, cited + 1
    if unexplained.any():
        cause = "the task's mask" if cited < CITED else "the task's mask or other NEVER lines"
        yield f"Not allowed here, by {cause}: {listing(names[unexplained])}."


def _moves(frame: Frame, why: Explanation) -> Iterator[str]:
    """For each free part that a limit took away from its wish, a sentence that names the limit."""
    program, actions, wish = frame.program, why.task.actions, why.values
    bounded = _alone(frame, 0, 0).nearest(wish)
    alone = [(line, _alone(frame, start, stop).nearest(wish)) for line, start, stop in _vetoes(program)]
    for index in np.flatnonzero(actions.is_free):
        part, taken = actions.parts[index], why.action[index]
        causes = [line for line, action in alone if action[index] == taken != bounded[index]]
        causes = causes or [line for line, action in alone if taken != bounded[index] and (action != bounded).any()]
        is_outside = not actions.low[index] <= wish[index] <= actions.high[index]
        if causes or (is_outside and f"{wish[index]:.6g}" != f"{taken:.6g}"):
            cause = " and ".join(map(program.cite, causes[:CITED])) or "its bounds"
            yield f"{part.name} was moved from {wish[index]:.6g} to {taken:.6g} by {cause}."


def _struck_out(why: Explanation) -> Iterator[str]:
    """The values of categorical parts that were asked for, but are not allowed."""
    actions, wishes = why.task.actions, [part.wish for part in why.parts if part.wish is not None]
    barred = [
        f"{part.name} = {part.format(level)}"
        for index, part in enumerate(actions.parts)
        for flag, level in enumerate(actions.levels[index], actions.starts[index])
        if not why.allowed.flags[flag] and any(wish[index] == level for wish in wishes)
    ]
    if barred:
        yield f"Not allowed here, by the task's mask or a NEVER line: {listing(barred)}."


def _vetoes(program: Program) -> list[tuple[Veto, int, int]]:
    """Each NEVER line, with where its instructions start and stop."""
    starts = [(at, line) for at, line in program.sections if isinstance(line, Veto) and at >= program.starts.forbid]
    stops = [*(at for at, _ in starts[1:]), program.ends.forbid]
    return [(line, start, stop) for (start, line), stop in zip(starts, stops, strict=False)]


def _alone(frame: Frame, start: int, stop: int) -> Frame:
    """The frame as it would be if the bounds and these instructions were the only limits."""
    trial, program = frame.copy(), frame.program
    trial.values[program.flags] = True
    trial.run(program.starts.start, program.ends.start)
    trial.run(start, stop)
    return trial


def influences(why: Explanation, usual: np.ndarray, values_in: Callable[[np.ndarray], np.ndarray]) -> list[Influence]:
    """Occlusion: each variable in turn takes evenly spaced quantiles of the `usual` states, while the others stay."""
    actions, state = why.task.actions, why.state
    if not len(usual) or (actions.is_enumerated and why.rival is None):
        return []
    ordered = np.sort(usual[:: -(-len(usual) // USUAL_STATES)], axis=0)
    count = int(np.clip(MOST_PROBES // len(state), 1, PROBES_EACH))
    probes = ordered[((np.arange(count) + 0.5) / count * len(ordered)).astype(int)]
    is_category = np.array([part.kind == "category" for part in actions.parts])
    spans = np.where(is_category | (actions.high == actions.low), 1, actions.high - actions.low)
    here, found = np.array(values_in(state), float), []
    for variable, others in enumerate(probes.T):
        trials = np.tile(state, (count, 1))
        trials[:, variable] = others
        outcomes = np.array([here if trial[variable] == state[variable] else values_in(trial) for trial in trials])
        if actions.is_enumerated:
            leads = np.array(list(map(why.lead, outcomes)))
            effect = float((why.lead(here) - leads).mean())
            reversals = others[leads < 0].tolist() if effect > 0 else []
            reversal = min(reversals, key=lambda value: abs(value - state[variable]), default=None)
            found.append((abs(effect), Influence(variable, effect, 0, reversal)))
        else:
            effects = np.where(is_category, here != outcomes, here - outcomes).mean(axis=0)
            part = int(np.abs(effects / spans).argmax())
            found.append((abs(effects[part] / spans[part]), Influence(variable, float(effects[part]), part)))
    least = SLIGHT * max(size for size, _ in found)
    # Where there is a lead, what gives it comes before what lessens it.
    found.sort(key=lambda pair: (actions.is_enumerated and pair[1].effect < 0, -pair[0]))
    return [influence for size, influence in found if size > least]
