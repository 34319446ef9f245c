"""``resonant design`` and ``resonant tune``."""

import shlex
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from resonant.interrupts import uninterrupted
from resonant.rules.rule_list import RuleList
from resonant_cli.arguments import names_a_log
from resonant_cli.console import progress_bar
from resonant_cli.inputs import check_output, named_source, open_log, open_policy
from resonant_cli.watching import render_mode


def design(arguments: Namespace) -> None:
    import resonant

    check_output(arguments.out, *filter(None, [arguments.env, arguments.rules, arguments.teacher]))
    rules = None if arguments.rules is None else Path(arguments.rules)
    teacher = None if arguments.teacher is None else resonant.load(arguments.teacher)
    is_log = names_a_log(arguments)
    source = (
        open_log(arguments.env, arguments)
        if is_log
        else named_source(arguments, teacher.task.source if teacher else None)
    )
    with searching("Designing", arguments) as options:
        policy = resonant.design(
            source, arguments.max_rules, past=arguments.past, rules=rules, teacher=teacher, **options
        )
    deliver(policy, arguments.out, arguments.smaller)
    target = shlex.quote(arguments.out) + (
        f" --env {shlex.quote(arguments.env)}" if ":" in arguments.env and not is_log else ""
    )
    watching = ""
    with suppress(ValueError):  # the task draws nothing
        render_mode(policy)
        watching = " --render"
    steps = f"check {target}", f"evaluate {target}{watching}", f"export {target} --to c --out policy.c"
    print("Try next:", *(f"  resonant {step}" for step in (steps[::2] if is_log else steps)), sep="\n")


def tune(arguments: Namespace) -> None:
    check_output(arguments.out, arguments.file)
    policy = open_policy(arguments)
    if not isinstance(policy, RuleList):
        raise ValueError(
            f"{arguments.file} is a model; make rules of it first with `resonant rules --max-rules N --out`"
        )
    # A file's own word never leads to an import, but the user's does.
    env = policy.task.source if arguments.env else None
    with searching("Tuning", arguments) as options:
        tuned = policy.tune(env, **options)
    with uninterrupted():
        tuned.save(arguments.out)
    for old, new in zip(policy.source.splitlines(), tuned.source.splitlines(), strict=True):
        if old != new:
            print(f"- {old}\n+ {new}")
    print(f"{tuned.note}\nWrote {arguments.out}")
    if tuned.tuning and tuned.tuning.stop.cause:
        raise tuned.tuning.stop.cause


@contextmanager
def searching(title: str, arguments: Namespace) -> Iterator[dict[str, Any]]:
    """The keywords of a search. Its result says what stopped it, so there is no need of a warning too."""
    with progress_bar(title) as show, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*keeping the best list so far", RuntimeWarning)
        names = "steps", "seconds", "seed", "jobs", "scheduler"
        yield {"progress": show, **{name: getattr(arguments, name) for name in names}}


def deliver(policy: Any, out: str, with_smaller: bool) -> None:
    """Save and show a designed list. What stopped its search is raised once the list is safe."""
    path = Path(out)
    files = {path: policy}
    if with_smaller:
        files |= {path.with_name(f"{path.stem}.{each.terms}-terms{path.suffix}"): each for each in policy.smaller}
    with uninterrupted():
        for name, each in files.items():
            each.save(name)
    print(*map(policy.line, policy.lines), sep="\n")
    print(f"\n{policy.note}\n\nWrote {', '.join(map(str, files))}")
    if policy.smaller and not with_smaller:
        print("With --smaller, the smaller lists are written too.")
    sys.stdout.flush()
    if policy.stopped_by:
        raise policy.stopped_by
