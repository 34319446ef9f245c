"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import NoReturn

AGENTS = ("soft-falcon", "falcon", "kohonen")
ENV_HELP = "tank, room, minefield, maze, a Gymnasium id, or module:Env-v0 for your own task"
LOG_HELP = "a CSV or Parquet file, or a Minari data set's folder"
LOG_OPTIONS = {  # keywords of read_log
    "reward": ("COLUMN_OR_FORMULA", 'such as "-ABS(T - 50)"'),
    "time": ("COLUMN", "a gap in it cuts the log"),
    "episode": ("COLUMN", "a change in it starts an episode"),
    "terminated": ("COLUMN", "marks where the task ended"),
    "truncated": ("COLUMN", "marks where an episode was stopped"),
    "decimal": ("MARK", ". or , where the file leaves that unclear"),
}


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{self.prog} --help`\n")


def count(text: str) -> int:
    if (number := natural(text)) == 0:
        raise ArgumentTypeError("it must be at least 1")
    return number


def natural(text: str) -> int:
    if not text.replace("_", "").isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number such as 20000")
    return int(text)


def seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise ArgumentTypeError(f"{text!r} is not a time in seconds, such as 30 or 0.5")
    return float(text)


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def names_a_log(arguments: Namespace) -> bool:
    """Whether ENV_OR_LOG is the latter. No environment's id has a file's suffix."""
    path = Path(arguments.env)
    has_columns = any(vars(arguments)[name] for name in ("action", "feature", *LOG_OPTIONS))
    return (
        has_columns
        or path.suffix.lower() in (".csv", ".tsv", ".txt", ".parquet")
        or (path / "data/metadata.json").exists()
    )


def build_parser() -> Parser:
    parser = Parser(
        prog="resonant",
        description="Reinforcement learning whose knowledge is rules that people can read, write and ship.",
        epilog="Start with: resonant design Pendulum-v1 --out pendulum.rules",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, job: str, reads: str | None = None) -> ArgumentParser:
        each = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.")
        if reads:
            each.add_argument("file", metavar=reads)
            each.add_argument("--env", help=f"the task, if not the one that the file records: {ENV_HELP}")
            pairs(each, "--env-arg", "a keyword for the environment")
        return each

    def pairs(each: ArgumentParser, flag: str, meaning: str) -> None:
        each.add_argument(
            flag, type=pair, action="append", default=[], metavar="NAME=VALUE", help=f"{meaning}; repeatable"
        )

    def task_and_budget(each: ArgumentParser, default: str) -> None:
        each.add_argument("env", metavar="ENV", help=ENV_HELP)
        pairs(each, "--env-arg", "a keyword for the environment")
        budget = each.add_mutually_exclusive_group()
        budget.add_argument("--steps", type=natural, metavar="N", help=f"steps to learn for (default: {default})")
        budget.add_argument("--episodes", type=natural, metavar="N", help="episodes to learn for")

    def seed(each: ArgumentParser, default: int | None = 0) -> None:
        shown = "a random one" if default is None else default
        each.add_argument("--seed", type=natural, default=default, metavar="N", help=f"the seed (default: {shown})")

    def jobs(each: ArgumentParser) -> None:
        each.add_argument("--jobs", type=count, metavar="N", help="processes to use (default: one for each core)")
        each.add_argument("--out", required=True, metavar="DIR", help="the folder for the results")

    def search(each: ArgumentParser) -> None:
        each.add_argument("--steps", type=count, metavar="N", help="steps of the task, at the most and in all")
        each.add_argument("--seconds", type=seconds, metavar="N", help="seconds to search for, at the most")
        seed(each)
        each.add_argument("--jobs", type=count, metavar="N", help="processes to use (default: one for each core)")
        each.add_argument("--scheduler", metavar="ADDRESS", help="play the episodes on this Dask cluster")

    def log_columns(each: ArgumentParser) -> None:
        group = each.add_argument_group("reading a log")
        for flag, meaning in (
            ("--action", "what the controller set"),
            ("--feature", "what it read (default: the rest)"),
        ):
            group.add_argument(flag, action="extend", nargs="+", metavar="COLUMN", help=meaning)
        for name, (metavar, meaning) in LOG_OPTIONS.items():
            group.add_argument(f"--{name}", metavar=metavar, help=meaning)

    design = command("design", "find a controller of a few lines for a task, or from a log")
    design.add_argument("env", metavar="ENV_OR_LOG", help=f"{ENV_HELP}; or {LOG_HELP}")
    log_columns(design)
    pairs(design, "--env-arg", "a keyword for the environment")
    design.add_argument("--max-rules", type=count, default=4, metavar="N", help="with the ELSE (default: 4)")
    design.add_argument("--rules", metavar="FILE", help="NEVER lines to keep, LET lines to use, advice to start from")
    design.add_argument("--past", action="store_true", help="let formulas use changes and running totals")
    design.add_argument("--teacher", metavar="MODEL", help="learn from this model instead of training one")
    search(design)
    design.add_argument("--out", required=True, metavar="FILE", help="the rule file to write")
    design.add_argument("--smaller", action="store_true", help="write the smaller lists that were scored beside it")

    tune = command("tune", "find better numbers for a rule file", "RULES")
    search(tune)
    tune.add_argument("--out", required=True, metavar="FILE", help="the rule file to write")

    imitate = command("imitate", "say in a few lines what a logged controller does")
    imitate.add_argument("log", metavar="LOG", help=LOG_HELP)
    log_columns(imitate)
    imitate.add_argument("--max-rules", type=count, default=4, metavar="N", help="with the ELSE (default: 4)")
    imitate.add_argument("--past", action="store_true", help="let formulas use changes, totals and the last action")
    seed(imitate)
    imitate.add_argument("--out", metavar="FILE", help="the rule file to write")

    simulate = command("simulate", "fit a simulator to a log, and say how far off it is")
    simulate.add_argument("log", metavar="LOG", help=LOG_HELP)
    log_columns(simulate)
    simulate.add_argument("--against", metavar="LOG", help="run it freely through this other log")

    train = command("train", "teach an agent a task, or from a log, and save it")
    task_and_budget(train, "until the task is solved or learning levels off")
    log_columns(train)
    train.add_argument("--seconds", type=seconds, metavar="N", help="seconds to learn for, at the most")
    train.add_argument("--agent", choices=AGENTS, help=f"the kind of agent (default: {AGENTS[0]})")
    seed(train, None)
    train.add_argument("--rules", action="append", default=[], metavar="FILE", help="advice to insert first")
    train.add_argument("--withdraw-rules", action="store_true", help="first take back all that was inserted before")
    train.add_argument("--resume", metavar="MODEL", help="go on from this model")
    pairs(train, "--set", "a setting of the agent")
    train.add_argument("--render", action="store_true", help="watch an episode now and then as it learns")
    train.add_argument("--out", metavar="MODEL", help="where to save (default: a new file named after the task)")

    evaluate = command("evaluate", "score a model or a rule file", "MODEL_OR_RULES")
    evaluate.add_argument(
        "--episodes", type=count, metavar="N", help="episodes to play (default: 100; 3 with --render)"
    )
    seed(evaluate)
    evaluate.add_argument("--sample", action="store_true", help="sample actions instead of taking the best")
    evaluate.add_argument("--render", action="store_true", help="watch the episodes")
    evaluate.add_argument("--json", action="store_true", help="print the result as JSON")

    rules = command("rules", "print what a model knows, or boil it down to a few rules", "MODEL")
    rules.add_argument("--max-rules", type=count, metavar="N", help="make a list of at most N rules that runs alone")
    seed(rules)
    rules.add_argument("--out", metavar="FILE", help="write the rules to this file")

    explain = command("explain", "say what a model or a rule file does in one state, and why", "MODEL_OR_RULES")
    explain.add_argument("state", type=pair, nargs="*", metavar="NAME=VALUE", help="the value of each feature")

    check = command("check", "prove that a rule file always decides and has no dead rules", "RULES")
    check.add_argument("--against", metavar="OTHER", help="instead, say where this other rule file acts differently")
    check.add_argument("--seconds", type=seconds, default=30, metavar="N", help="the time to allow (default: 30)")

    export = command("export", "write a rule file as source code with no dependencies", "RULES")
    export.add_argument(
        "--to", required=True, type=str.lower, choices=("c", "python", "st", "gdscript"), help="the language"
    )
    export.add_argument(
        "--name", default="policy", help="in place of the word policy, so that two exports can be linked"
    )
    export.add_argument("--out", required=True, metavar="FILE", help="the file to write")

    report = command("report", "write one HTML page that shows a policy at work", "MODEL_OR_RULES")
    seed(report)
    report.add_argument("--log", metavar="FILE", help="show it against this log, whose columns have the policy's names")
    log_columns(report)
    report.add_argument("--out", required=True, metavar="FILE.html", help="the page to write")

    compare = command("compare", "train several agents or settings on one task, over several seeds")
    task_and_budget(compare, "see the manual")
    compare.add_argument(
        "--agent", action="append", required=True, help="a name, or name:setting=value,setting=value; repeatable"
    )
    compare.add_argument("--seeds", type=count, default=5, metavar="N", help="runs of each agent (default: 5)")
    compare.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    jobs(compare)

    reproduce = command("reproduce", "redraw a paper's figures and test its claims")
    reproduce.add_argument("paper", choices=("adaptive-exploration", "kohonen-paths"))
    jobs(reproduce)
    return parser
