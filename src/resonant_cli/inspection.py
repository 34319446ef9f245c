"""The commands that read a model or a rule file: evaluate, rules, explain, check, export and report."""

import json
import os
import sys
from argparse import Namespace

from resonant import evaluation
from resonant.agents.agent import Agent
from resonant.evaluation import Evaluation
from resonant.rules.policy import Policy
from resonant.rules.printer import printable
from resonant.rules.rule_list import RuleList
from resonant.storage.files import write_atomically
from resonant_cli.arguments import LOG_OPTIONS
from resonant_cli.console import notice, progress_bar
from resonant_cli.inputs import check_output, open_log, open_policy
from resonant_cli.watching import watch


def evaluate(arguments: Namespace) -> None:
    policy, greedy = open_policy(arguments), not arguments.sample
    if arguments.render:
        screen = sys.stderr if arguments.json else sys.stdout
        result = Evaluation.of(watch(policy, arguments.episodes or 3, arguments.seed, greedy, screen))
    else:
        result = _scored_with_progress(policy, arguments.episodes or 100, arguments.seed, greedy)
    if not arguments.json:
        print(f"{result}; {result.outline}")
        return
    summary = {name: getattr(result, name) for name in ("mean", "std", "standard_error", "success_rate")}
    episodes = {"episodes": len(result.returns), "returns": result.returns.tolist(), "lengths": result.lengths.tolist()}
    print(json.dumps(summary | episodes | {"endings": result.ending_counts}))


def _scored_with_progress(policy: Policy, episodes: int, seed: int, greedy: bool) -> Evaluation:
    def report(played: int) -> None:
        show(played / episodes, f"{played} of {episodes} episodes")

    with progress_bar("Evaluating") as show:
        return evaluation.evaluate(policy, None, episodes, seed, greedy, progress=report)


def rules(arguments: Namespace) -> None:
    if arguments.out:
        check_output(arguments.out, arguments.file)
    agent = open_policy(arguments)
    if not isinstance(agent, Agent):
        raise ValueError(f"{arguments.file} is a rule file already; give a model, as `resonant train` saves it")
    if arguments.max_rules is None:
        listed = agent.rules()
    else:
        with progress_bar("Compacting") as show:
            listed = agent.compact(arguments.max_rules, seed=arguments.seed, progress=show)
    if arguments.out:
        listed.save(arguments.out)
        print(f"{listed.note}\nWrote {_counted(listed)} to {arguments.out}")
    else:
        print(str(listed).rstrip())


def _counted(listed: RuleList) -> str:
    return "1 rule" if len(listed) == 1 else f"{len(listed)} rules"


def explain(arguments: Namespace) -> None:
    names = [name.casefold() for name, _ in arguments.state]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{twice[0]} is given twice; give each feature once")
    policy = open_policy(arguments)
    print(policy.explain_state(policy.task.features.parse(dict(arguments.state))))


def check(arguments: Namespace) -> int:
    policy = _open_rules(arguments)
    if arguments.against:
        other = _open_rules(Namespace(**vars(arguments) | {"file": arguments.against}))
        findings, clean = policy.differences(other, arguments.seconds), "the two lists act alike"
    else:
        findings, clean = policy.check(arguments.seconds), "every rule can decide, and there is always an action"
    for finding in findings:
        print(
            printable(f"{arguments.file}:{finding.line}: {finding}" if finding.line else f"{arguments.file}: {finding}")
        )
    if not findings:
        print(f"Proved within the features' ranges: {clean}.")
    return 1 if findings else 0


def _open_rules(arguments: Namespace) -> RuleList:
    policy = open_policy(arguments)
    if not isinstance(policy, RuleList):
        raise ValueError(
            f"{arguments.file} is a model; make rules of it first with `resonant rules --max-rules N --out`"
        )
    return policy


def export(arguments: Namespace) -> None:
    check_output(arguments.out, arguments.file)
    policy = _open_rules(arguments)
    write_atomically(arguments.out, policy.export(arguments.to, arguments.name))
    print(f"Wrote {_counted(policy)} to {arguments.out}")


def report(arguments: Namespace) -> None:
    import resonant

    check_output(arguments.out, arguments.file, *filter(None, [arguments.log]))
    policy, log = open_policy(arguments), None
    if arguments.log:
        arguments.action = arguments.action or [part.name for part in policy.task.actions.parts]
        arguments.feature = arguments.feature or list(policy.task.features.names)
        log = open_log(arguments.log, arguments)
    elif given := [name for name in ("action", "feature", *LOG_OPTIONS) if vars(arguments)[name]]:
        raise ValueError(f"--{given[0]} says how to read a log; give one with --log")
    notice("Trying the policy and drawing the page.")
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # pygame complains where it finds no screen or speaker
        os.environ.setdefault(driver, "dummy")
    for note in resonant.report(policy, arguments.out, seed=arguments.seed, log=log):
        notice(note)
    print(f"Wrote {arguments.out}")
