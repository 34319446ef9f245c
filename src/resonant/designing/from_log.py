"""`design` on a log: a search in its simulator, which is believed only as far as the log allows."""

from dataclasses import replace
from math import ceil
from typing import Any

from resonant.agents.soft_falcon import SoftFalcon
from resonant.logs.cautious import CautiousSimulator, TetheredSimulator
from resonant.logs.estimate import Trial, can_tell, estimate, is_better, try_out, try_the_usual
from resonant.logs.log import Log, task_to_learn
from resonant.logs.simulator import Simulator
from resonant.rules.policy import Policy
from resonant.rules.rule_list import RuleList
from resonant.search.arena import Progress, arena_for
from resonant.spaces.task import Task
from resonant.synthesis import session
from resonant.synthesis.result import DesignedList

TETHERED_STEPS = 1_500_000  # by default: so poor a simulator is also a noisy one, and its steps are cheap


def design_from(
    log: Log,
    max_rules: int,
    steps: int | None,
    seconds: float | None,
    past: bool,
    teacher: Any,
    seed: int | None,
    running: tuple[int | None, str | None, Progress | None],
    options: dict[str, Any],
) -> DesignedList:
    """Unless the freely found list is clearly better than the logged controller, a second keeps close to that.

    `running` has the jobs, the scheduler and the progress callback; `options` are keywords of `from_log`.
    """
    task = task_to_learn(log, options["action_levels"])
    given = RuleList(task, ()) if options["rules"] is None else RuleList.adopt(options["rules"], task)
    simulator = log.simulator(options["max_episode_steps"])
    teacher = SoftFalcon.from_log(log, seed=seed, past=past, **options) if teacher is None else teacher

    def search(env: Simulator, share: float) -> DesignedList:
        bound = replace(given.task.bind(env).at(env, None), max_episode_steps=env.max_episode_steps)
        lines, budget = (
            RuleList(bound, given.rules, given.vetoes.lines),
            (steps and ceil(share * steps), seconds and share * seconds),
        )
        with arena_for(bound, env, env, seed, *running) as arena:
            found = session.run(arena, lines, max_rules, *budget, past, teacher)
        if found is None:
            raise ValueError("the budget ended within the first few episodes; allow for a hundred episodes or more")
        return found

    def tried(policy: Policy) -> Trial:
        return try_out(simulator, policy.task, lambda _: policy.actor(), seed or 0)

    usual = try_the_usual(simulator, log.behaviour, seed or 0)
    if not can_tell(simulator, usual):
        steps = TETHERED_STEPS if steps is None and seconds is None else steps
        trial = tried(best := search(TetheredSimulator(simulator, log.behaviour), 1.0))
    else:
        trial = tried(best := search(CautiousSimulator(simulator), 0.5 if usual else 1.0))
        if not (best.stopped_by or is_better(simulator, trial, usual)):
            rival = tried(close := search(TetheredSimulator(simulator, log.behaviour), 0.5))
            if not is_better(simulator, trial, rival):
                best, trial = close, rival

    result = _detached(best, task)
    result.estimate = estimate(simulator, best, seed or 0, trial)
    lines = [f"This list ({result.outline}) was designed from a log alone:", f"{result.estimate}."]
    result.smaller = [_detached(each, task) for each in best.smaller]
    for each in () if result.estimate.reason else result.smaller:
        lines.append(f"With {each.outline}, the simulator gives {tried(each).mean:.4g}.")
    result.note = "\n".join([*lines, best.note] if best.stopped_by else lines)
    return result


def _detached(policy: DesignedList, task: Task) -> DesignedList:
    """The list for the log's own task, without the scores that it had in a simulator with penalties."""
    result = DesignedList(replace(task, lets=policy.task.lets), policy.rules, policy.vetoes.lines)
    result.terms, result.stopped_by = policy.terms, policy.stopped_by
    return result
