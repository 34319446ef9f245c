"""The commands that read a log: ``imitate``, ``simulate``, and ``train`` when it is given one."""

from argparse import Namespace
from pathlib import Path

from resonant_cli.console import notice
from resonant_cli.inputs import check_output, keywords, open_log


def imitate(arguments: Namespace) -> None:
    from resonant.synthesis.imitate import imitate

    if arguments.out:
        check_output(arguments.out, arguments.log)
    policy = imitate(open_log(arguments.log, arguments), arguments.max_rules, arguments.past, arguments.seed)
    print(policy)
    if arguments.out:
        policy.save(arguments.out)
        notice(f"Saved to {arguments.out}")


def simulate(arguments: Namespace) -> None:
    simulator = open_log(arguments.log, arguments).simulator()
    other = open_log(arguments.against, arguments) if arguments.against else None
    print(f"Fitted {simulator}.")
    if other is not None:
        print(f"Run freely through {arguments.against}: {simulator.describe_errors(simulator.errors_on(other))}.")


def train(arguments: Namespace) -> None:
    from resonant.agents.soft_falcon import SoftFalcon

    for option in ("episodes", "seconds", "resume", "render", "withdraw_rules", "env_arg"):
        if vars(arguments)[option]:
            raise ValueError(f"--{option.replace('_', '-')} needs an environment, and {arguments.env} is a log")
    if arguments.agent not in (None, SoftFalcon.name):
        raise ValueError(f"only {SoftFalcon.name} learns from a log; other agents can use its simulator, `log`")
    if not arguments.out:
        raise ValueError("say where to save the model, with --out")
    check_output(arguments.out, arguments.env, *arguments.rules)
    given = {"steps": arguments.steps, "seed": arguments.seed, "rules": list(map(Path, arguments.rules))}
    options = keywords(arguments.set) | {name: value for name, value in given.items() if value is not None}
    agent = SoftFalcon.from_log(open_log(arguments.env, arguments), **options)
    agent.save(arguments.out)
    print(
        f"Saved {agent.name} (seed {agent.seed}) to {arguments.out}", f"From the log alone: {agent.estimate}.", sep="\n"
    )
