"""``resonant train``."""

import re
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import fmean
from time import monotonic

from resonant import training
from resonant.agents import agent_type, load
from resonant.agents.agent import Agent
from resonant.evaluation import Evaluation
from resonant_cli.arguments import AGENTS
from resonant_cli.console import deferred_interrupt, notice, progress_bar
from resonant_cli.inputs import check_output, keywords, named_source
from resonant_cli.main import INTERRUPTED
from resonant_cli.watching import render_mode, watch

SHOWN_OVERRULED = 10


def train(arguments: Namespace) -> int:
    destination = _Destination(arguments)
    agent = _resumed(arguments) if arguments.resume else _new(arguments)
    for path in arguments.rules:
        agent.insert_rules(Path(path))
    if arguments.render:
        render_mode(agent)
    started, first_step = monotonic(), agent.steps
    try:
        result, ending = _run(agent, arguments, destination)
    except BaseException:
        if destination.claimed and agent.steps > first_step and destination.holds(agent):
            notice(f"Saved what was learnt in {agent.steps:,} steps to {destination.path}")
        raise
    print(f"{ending.capitalize()} after {agent.steps - first_step:,} steps and {monotonic() - started:.1f} s.")
    moment = "" if result.steps == agent.steps else f" at its best, after {result.steps:,} steps,"
    print(f"Saved {result.name} (seed {result.seed}){moment} to {destination.path}", flush=True)
    _print_overruled(result)
    if ending == "stopped":
        return INTERRUPTED
    result.env = agent.env
    print(f"Score on fresh episodes: {training.score(result, result.seed + 10**9, (10, 100), 50_000)}")
    if arguments.render:
        _show(result)
    _print_next_steps(arguments, destination.path, ending)
    return 0


def _run(agent: Agent, arguments: Namespace, destination: "_Destination") -> training.Outcome:
    show_at = 300

    def report(progress: training.Progress) -> bool:
        nonlocal show_at
        recent = agent.history.returns[-100:]
        status = f"{progress.steps:,} steps, {len(agent.history.returns):,} episodes"
        status += f", recent return {fmean(recent):.4g}" if recent else ""
        show(progress.fraction, status + ("" if progress.best is None else f", best check {progress.best:.4g}"))
        if arguments.render and progress.steps >= show_at:
            show_at = 4 * progress.steps
            _show(agent)
        return not interrupt.is_set()

    with deferred_interrupt() as interrupt, progress_bar("Learning", live=not arguments.render) as show:
        return training.train(
            agent, arguments.steps, episodes=arguments.episodes, out=destination.claim, progress=report
        )


def _new(arguments: Namespace) -> Agent:
    settings = keywords(arguments.set)
    if misplaced := settings.keys() & {"seed", "env"}:
        raise ValueError(f"{misplaced.pop()} is not a setting; see `resonant train --help`")
    return agent_type(arguments.agent or AGENTS[0])(named_source(arguments), seed=arguments.seed, **settings)


def _resumed(arguments: Namespace) -> Agent:
    agent = load(arguments.resume)
    asked = {"agent": arguments.agent, "seed": arguments.seed, **keywords(arguments.set)}
    kept = {"agent": agent.name, "seed": agent.seed, **vars(agent.settings)}
    for name, value in asked.items():
        if value is not None and value != kept.get(name):
            raise ValueError(f"a resumed model keeps its agent, seed and settings; leave out {name}, or start afresh")
    agent.env = named_source(arguments, agent.task.source)
    return agent


class _Destination:
    """The --out file, or else the first free name that is made from the task's."""

    def __init__(self, arguments: Namespace) -> None:
        self._stem = re.sub(r"-v\d+$", "", re.split("[:/]", arguments.env)[-1]).lower()
        self._given = arguments.out is not None
        self.path = Path(arguments.out if self._given else f"{self._stem}.resonant")
        self.claimed = False
        check_output(str(self.path) if self._given else f".{self.path}", *arguments.rules)

    def claim(self) -> Path:
        for number in count(2):
            if self.claimed or self._given:
                break
            try:
                self.path.touch(exist_ok=False)  # atomic, so two runs at once cannot take the same name
                self.claimed = True
            except FileExistsError:
                self.path = Path(f"{self._stem}-{number}.resonant")
        self.claimed = True
        return self.path

    def holds(self, agent: Agent) -> bool:
        with suppress(ValueError, OSError):
            return load(self.path).steps == agent.steps
        return False


def _show(agent: Agent) -> None:
    notice(f"After {agent.steps:,} steps:")
    notice(f"return {Evaluation.of(watch(agent, 1, agent.steps, screen=sys.stderr)).mean:.4g}")


def _print_overruled(agent: Agent) -> None:
    if not agent.advice:
        return
    from resonant.rules.printer import format_rule

    overruled = [standing.rule for standing in agent.standings() if standing.overruled]
    print(f"Experience overruled {len(overruled)} of {len(agent.advice)} inserted rules{':' if overruled else '.'}")
    for rule in overruled[:SHOWN_OVERRULED]:
        print(f"  {format_rule(agent.task, rule)}")
    if len(overruled) > SHOWN_OVERRULED:
        print("  ... `resonant rules` marks them all")


def _print_next_steps(arguments: Namespace, path: Path, ending: str) -> None:
    model, env = shlex.quote(str(path)), shlex.quote(arguments.env)
    target = f"{model} --env {env}" if ":" in env else model
    steps = [f"rules {target} --max-rules 8", f"evaluate {target} --render", f"report {target} --out report.html"]
    if ending != "solved":
        steps.append(f"train {env} --resume {model} --steps 100000")
    print("Try next:", *(f"  resonant {step}" for step in steps), sep="\n")
