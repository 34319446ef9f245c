"""The entry point: parse, run one command, and turn a user's mistake into one line."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from resonant_cli.arguments import build_parser, names_a_log

INTERRUPTED = 130

# Each command is a function of its own name in one of these modules, imported only when it is wanted.
_MODULES = {
    "design": "designing",
    "tune": "designing",
    "imitate": "logs",
    "simulate": "logs",
    "train": "training",
    "compare": "experiments",
    "reproduce": "experiments",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    words = list(sys.argv[1:] if argv is None else argv)
    if "--reward" in words[:-1]:  # argparse would take a formula such as -ABS(error) for an option
        at = words.index("--reward")
        words[at : at + 2] = [f"--reward={words[at + 1]}"]
    arguments, extra = parser.parse_known_args(words)
    if extra and arguments.command == "explain":  # argparse stops collecting NAME=VALUE at the first option
        arguments.state += parser.parse_args(["explain", arguments.file, *extra]).state
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    if arguments.version:
        print(import_module("importlib.metadata").version("resonant"))
        return 0
    if arguments.command is None:
        parser.print_help()
        return 0
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # its greeting would land among the results
    try:
        from resonant_cli.console import compiling_announced

        is_offline = arguments.command == "train" and names_a_log(arguments)
        module = import_module(
            f"resonant_cli.{'logs' if is_offline else _MODULES.get(arguments.command, 'inspection')}"
        )
        with compiling_announced():
            status = getattr(module, arguments.command)(arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError) as error:
        if _came_from_users_environment(error):
            raise
        if isinstance(error, BrokenPipeError):  # the reader has seen enough, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        print(f"error: {' '.join(_cause(error).splitlines())}", file=sys.stderr)
        return 1


def _came_from_users_environment(error: Exception) -> bool:
    """Such an error is a fault in the user's own code, and they need its traceback."""
    from resonant.experience.runner import RAISED_BY_ENVIRONMENT

    return RAISED_BY_ENVIRONMENT in getattr(error, "__notes__", ())


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}; check the path" if error.filename else error.strerror
    return str(error)
