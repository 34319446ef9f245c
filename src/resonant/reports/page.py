"""One HTML file that shows a policy at work, and needs nothing else to be read."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
from PIL import Image, ImageOps

from resonant.agents.agent import Agent
from resonant.evaluation import threshold
from resonant.experience.environments import opened
from resonant.logs.rows import Rows
from resonant.messages import whole_number
from resonant.reports.camera import Film, film, webp
from resonant.reports.habits import habits, shuffles
from resonant.reports.logged import Logged, logged
from resonant.reports.play import Play, play
from resonant.reports.policy_map import PolicyMap
from resonant.reports.replay import Replay
from resonant.reports.rule_table import MOST_ROWS, rule_table
from resonant.reports.situations import Situations, remembered, sampled, spread
from resonant.reports.text import counted, figure, rounded, shortened
from resonant.reports.yardsticks import against_log, against_random
from resonant.rules.policy import Policy
from resonant.spaces.features import Feature
from resonant.spaces.formula import variables_in
from resonant.spaces.source import Env, is_vector
from resonant.storage.files import PathLike, check_writable, write_atomically

SHOWN_VARIABLES, SHOWN_PARTS = 24, 4  # curves that a page has room for
UNTRIED = 1e-6  # of sway, so that what a written line reads ranks above what nothing reads
LONGEST_NAMING = 70  # characters of names in the page's first sentence
CURVE_POINTS = 60
MAP_BYTES = 300_000  # with 1.8 MB of pictures, 1.2 of steps, 0.8 of maps and 0.5 of rules, a page stays under 5 MB
LINES_TO_READ = 14  # a list no longer than this is its own summary


@dataclass
class Playtest:
    """What came of running the policy. Without an environment, only the notes say anything."""

    task_name: str
    notes: list[str] = field(default_factory=list)
    play: Play = field(default_factory=lambda: Play([], None, None, []))
    goal: float | None = None
    film: Film | None = None


def report(
    policy: Policy, out: PathLike, env: Env | None = None, seed: int | None = 0, *, log: Rows | None = None
) -> list[str]:
    """Write a page about an agent or a rule list, played on its own task unless `env` gives another.

    With a `log`, the policy's actions are shown against the logged ones. Returns the page's notes on what it lacks.
    """
    if not isinstance(policy, Policy):
        raise ValueError("a report is of an agent or a RuleList; read a file with resonant.load or RuleList.load")
    seed, task, _ = whole_number("seed", seed or 0), policy.task, policy.program  # a description is refused here
    check_writable(out)
    record = None if log is None else logged(policy, log)
    playtest = _playtest(policy, env, seed, has_log=record is not None)
    origin, met = _situations(policy, playtest, record)
    shuffled = shuffles(policy, met)
    importance = np.array([each.moves.sum() for each in shuffled])
    importance[sorted(variables_in((*policy.vetoes.lines, *policy.program.rules[:MOST_ROWS])))] += UNTRIED
    variables = np.argsort(-importance, kind="stable")[:SHOWN_VARIABLES].tolist()
    parts = list(range(len(task.actions.parts)))[:SHOWN_PARTS]
    policy_map = PolicyMap(policy, met, importance, parts, is_real=origin != "spread")
    replay = Replay(policy, variables, parts, policy_map.axes)
    if record:
        replay.add_logged(record.episodes[record.shown], record.first_row)
    elif playtest.film:
        replay.add_played(playtest.film.episode)
    else:
        replay.add_lone(met)

    table, (_, score, random, _) = rule_table(policy, met, replay.cited), playtest.play
    agent = policy if isinstance(policy, Agent) else None
    is_short = agent is None and table.kinds.total() <= LINES_TO_READ
    data = {
        "origin": origin,
        "remembers": policy.uses_past,
        "variables": [shortened(task.variables[index].name, 40) for index in variables],
        "parts": [_part(task.actions.parts[index], task.actions.levels[index]) for index in parts],
        "map": policy_map.data(),
        "steps": replay.steps,
        "texts": list(replay.texts),
        "pictures": playtest.film.pictures if playtest.film else [],
        "learning": _learning_curve(agent) if agent and agent.history.returns else None,
        "marks": {"goal": playtest.goal, "random play": random and random.mean},
    }
    page = _template().render(
        data=data,
        task=task,
        task_name=shortened(playtest.task_name, 80),
        agent=agent,
        kind=type(agent).__name__ if agent else "Rule list",
        settings=asdict(agent.settings) if agent else {},
        yardsticks=[
            *(against_log(record.agreements, record.length) if record else []),
            *([against_random(score, random, playtest.goal)] if score else []),
        ],
        habits=[] if is_short else habits(task, shuffled),
        is_short=is_short,
        is_tunable=bool(policy.program.tunable),
        features=_named(list(task.features), "feature"),
        outputs=_named(task.actions.parts, "value"),
        table=table,
        sample=len(met.states),
        episode=playtest.play.shown + 1,
        neuron_map=_neuron_map(agent) if agent and agent.name == "kohonen" else None,
        notes=[shortened(note, 600) for note in playtest.notes],
        seed=seed,
        version=version("resonant"),
    )
    write_atomically(out, page.encode(errors="replace"))
    return playtest.notes


def _playtest(policy: Policy, env: Env | None, seed: int, has_log: bool) -> Playtest:
    task = policy.task
    playtest = Playtest(task.source.id if task.source and env is None else "")
    if has_log and env is None and task.env is None and task.source is None:
        return playtest
    with ExitStack() as stack:
        try:
            instance = stack.enter_context(opened(policy, env))
            if is_vector(instance):
                raise ValueError("a report needs a single environment rather than a vector of them; pass one as env=")
        except (ValueError, OSError) as error:
            if env is not None:
                raise
            playtest.notes.append(f"No episode was played: {error}.")
            return playtest
        policy = policy.fitted(instance)
        playtest.play = play(policy, instance, seed)
        playtest.goal = threshold(task if env is None else task.at(instance, None), instance)
        playtest.task_name = (
            instance.unwrapped.spec.id if instance.unwrapped.spec else type(instance.unwrapped).__name__
        )
    playtest.notes += playtest.play.notes
    if playtest.play.episodes and not has_log:  # only now, as some environments cannot be open twice
        playtest.film = film(policy, env, instance, playtest.play, seed)
        playtest.notes += [f"There are no pictures: {playtest.film.problem}."] * bool(playtest.film.problem)
    return playtest


def _situations(policy: Policy, playtest: Playtest, record: Logged | None) -> tuple[str, Situations]:
    if record:
        return "log", sampled(policy, record.episodes)
    if playtest.play.episodes:
        return "play", sampled(policy, playtest.play.episodes)
    if isinstance(policy, Agent) and policy.seen.count:
        return "memory", remembered(policy)
    return "spread", spread(policy)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("resonant.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(counted=counted, figure=figure)
    return environment.get_template("report.html")


def _named(variables: Sequence[Feature], noun: str) -> str:
    *others, last = (each.name for each in variables)
    names = f"{', '.join(others)} and {last}" if others else last
    return names if len(names) <= LONGEST_NAMING else counted(len(variables), noun)


def _part(part: Feature, levels: tuple[float, ...]) -> dict[str, Any]:
    """A category has the names of its values, in the order in which the page hands out colours."""
    names = [[value, shortened(part.format(value), 40)] for value in levels[:1024]]
    return {"name": shortened(part.name, 40), "names": names if part.kind == "category" else None}


def _learning_curve(agent: Agent) -> dict[str, Any]:
    """The episodes that ended in each equal stretch of steps, with their mean return and its quartiles."""
    returns, ends = np.array(agent.history.returns), np.cumsum(agent.history.lengths)
    blocks = np.split(np.arange(len(returns)), np.flatnonzero(np.diff((ends - 1) * CURVE_POINTS // ends[-1])) + 1)
    low, high = np.array([np.quantile(returns[block], (0.25, 0.75)) for block in blocks]).T
    return {
        "steps": [int(ends[block[-1]]) for block in blocks],
        "means": rounded([returns[block].mean() for block in blocks]),
        "low": rounded(low),
        "high": rounded(high),
    }


def _neuron_map(agent: Any) -> str:
    from resonant.reports.curves import image_bytes  # Matplotlib is slow to import, and nothing else needs it
    from resonant.reports.kohonen_map import draw_map

    image = Image.open(io.BytesIO(image_bytes(draw_map(agent)))).convert("RGB")
    return webp(image.crop(ImageOps.invert(image).getbbox()), MAP_BYTES, quality=85)  # without its white margins
