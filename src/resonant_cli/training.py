"""``resonant train``."""

import re
import shlex
import sys
from argparse import Namespace
from math import inf
from pathlib import Path
from statistics import fmean
from time import monotonic

from resonant import training
from resonant.agents import agent_type, load
from resonant.agents.agent import Agent
from resonant.evaluation import Evaluation
from resonant.rules.printer import format_rule
from resonant.storage.destination import Destination
from resonant_cli.arguments import AGENTS
from resonant_cli.console import notice, progress_bar
from resonant_cli.inputs import check_output, keywords, named_source
from resonant_cli.watching import render_mode, watch

SHOWN_OVERRULED = 10
FIRST_SHOW, SHOW_GROWTH = 300, 4  # steps; learning slows down, so the episodes to watch come ever further apart


def train(arguments: Namespace) -> None:
    if arguments.out:
        check_output(arguments.out, *arguments.rules)
    stem = re.sub(r"-v\d+$", "", re.split("[:/]", arguments.env)[-1]).lower()
    destination = Destination(arguments.out or f"{stem}.resonant", is_suggestion=not arguments.out)
    agent = _resumed(arguments) if arguments.resume else _new(arguments)
    if arguments.withdraw_rules:
        agent.withdraw_rules()
    for path in arguments.rules:
        agent.insert_rules(Path(path))
    if arguments.render:
        render_mode(agent)
    started, first_step = monotonic(), agent.steps
    try:
        result, ending = outcome = _run(agent, arguments, destination)
    except BaseException:
        if destination.saved_to:
            notice(f"Saved what was learnt to {destination.saved_to}")
        raise
    spent = agent.steps - first_step
    print(f"{ending.capitalize()} after {spent:,} steps and {monotonic() - started:.1f} s.")
    moment = "" if result.steps == agent.steps else f" at its best, after {result.steps:,} steps,"
    print(f"Saved {result.name} (seed {result.seed}){moment} to {destination.saved_to}", flush=True)
    _print_overruled(result)
    if spent:
        # Whoever sets a budget may have a slow simulator, so scoring stays in proportion to it.
        verdict = outcome.verdict(spent / 2 if ending == "budget spent" else inf)
        print(verdict.text("Score on fresh episodes"))
        print(f"Scoring took {sum(each.lengths.sum() for each in verdict):,} more steps.")
    if arguments.render:
        _show(result)
    _print_next_steps(arguments, str(destination.saved_to), ending)


def _run(agent: Agent, arguments: Namespace, destination: Destination) -> training.Outcome:
    show_at = FIRST_SHOW

    def report(progress: training.Progress) -> None:
        nonlocal show_at
        recent = agent.history.returns[-100:]
        status = f"{progress.steps:,} steps, {len(agent.history.returns):,} episodes"
        status += f", recent return {fmean(recent):.4g}" if recent else ""
        show(progress.fraction, status + ("" if progress.best is None else f", best check {progress.best:.4g}"))
        if arguments.render and progress.steps >= show_at:
            show_at = SHOW_GROWTH * progress.steps
            _show(agent)

    budget = {"episodes": arguments.episodes, "seconds": arguments.seconds}
    with progress_bar("Learning", live=not arguments.render) as show:
        return training.train(agent, arguments.steps, **budget, out=destination, progress=report)


def _new(arguments: Namespace) -> Agent:
    settings = keywords(arguments.set)
    if misplaced := settings.keys() & {"seed", "env"}:
        raise ValueError(f"{misplaced.pop()} is not a setting; see `resonant train --help`")
    return agent_type(arguments.agent or AGENTS[0])(named_source(arguments), seed=arguments.seed, **settings)


def _resumed(arguments: Namespace) -> Agent:
    agent = load(arguments.resume)
    asked = {"agent": arguments.agent, "seed": arguments.seed, **keywords(arguments.set)}
    kept = {"agent": agent.name, "seed": agent.seed, "max_episode_steps": agent.task.max_episode_steps}
    kept |= vars(agent.settings)
    for name, value in asked.items():
        if value is not None and value != kept.get(name):
            raise ValueError(f"a resumed model keeps its agent, seed and settings; leave out {name}, or start afresh")
    agent.env = named_source(arguments, agent.task.source)
    return agent


def _show(agent: Agent) -> None:
    notice(f"After {agent.steps:,} steps:")
    notice(f"return {Evaluation.of(watch(agent, 1, agent.steps, screen=sys.stderr)).mean:.4g}")


def _print_overruled(agent: Agent) -> None:
    if not agent.advice:
        return
    overruled = [standing.rule for standing in agent.standings() if standing.overruled]
    print(f"Experience overruled {len(overruled)} of {len(agent.advice)} inserted rules{':' if overruled else '.'}")
    for rule in overruled[:SHOWN_OVERRULED]:
        print(f"  {format_rule(agent.task, rule)}")
    if len(overruled) > SHOWN_OVERRULED:
        print("  ... `resonant rules` marks them all")


def _print_next_steps(arguments: Namespace, path: str, ending: str) -> None:
    model, env = shlex.quote(path), shlex.quote(arguments.env)
    target = f"{model} --env {env}" if ":" in env else model
    steps = [f"rules {target} --max-rules 8", f"evaluate {target}", f"report {target} --out report.html"]
    if ending != "solved":
        steps.append(f"train {env} --resume {model} --steps 100000")
    print("Try next:", *(f"  resonant {step}" for step in steps), sep="\n")
