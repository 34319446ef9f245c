"""From a command's arguments to the environment and the policy that they name."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resonant.agents import load
from resonant.experience.environments import remade
from resonant.messages import literal
from resonant.rules.policy import Policy
from resonant.spaces.source import Source, make
from resonant.storage.files import check_writable
from resonant.storage.model_file import is_model
from resonant_cli.arguments import LOG_OPTIONS
from resonant_cli.console import notice

if TYPE_CHECKING:
    from resonant.logs.log import Log


def keywords(pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    return {name: literal(value) for name, value in pairs}


def named_source(arguments: Namespace, recorded: Source | None = None) -> Source:
    """The environment that the user named. If a file records the same one, its keywords are kept."""
    source = Source(arguments.env, keywords(arguments.env_arg))
    if ":" in source.id and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # as `python -m` would, but without shadowing anything installed
    if recorded and _bare(source.id) in (_bare(recorded.id), _bare(recorded.id).rsplit("-v", 1)[0]):
        return replace(source, args=recorded.args | source.args)
    return source


def _bare(name: str) -> str:
    return name.rpartition(":")[2]


def open_policy(arguments: Namespace) -> Policy:
    """The model or rule list in the file, set in the environment that --env and --env-arg describe."""
    policy: Policy
    if is_model(arguments.file) or Path(arguments.file).suffix == ".resonant":
        policy = load(arguments.file)
    else:
        from resonant.rules.rule_list import RuleList

        policy = RuleList.load(arguments.file, named_source(arguments) if arguments.env else None)
    source = policy.task.source
    if arguments.env:
        env, source = make(named_source(arguments, source))
        with env:
            policy = policy.fitted(env)
            policy.task = policy.task.bind(env).at(env, source)
    elif arguments.env_arg:
        if source is None:
            raise ValueError(f"{arguments.file} records no environment for --env-arg to change; pass --env too")
        if source.sample is not None:  # or changes that were made by hand would be dropped without a word
            remade(policy.task).close()
        policy.task = replace(policy.task, source=Source(source.id, source.args | keywords(arguments.env_arg)))
    return policy


def open_log(path: str, arguments: Namespace) -> "Log":
    from resonant.logs.reading import read_log  # pandas is slow to import

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the notice says what was left out
        log = read_log(path, arguments.action, arguments.feature, **{key: vars(arguments)[key] for key in LOG_OPTIONS})
    notice(f"Read {log}.")
    return log


def check_output(out: str, *inputs: str) -> None:
    check_writable(out)
    if Path(out).exists() and any(Path(path).exists() and Path(out).samefile(path) for path in inputs):
        raise ValueError(f"--out {out} would overwrite the file that is being read; choose another name")
