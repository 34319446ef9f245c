"""One HTML file that shows a policy at work, and needs nothing else to be read."""

from __future__ import annotations

import io
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from PIL import Image, ImageOps

from resonant.agents.agent import Agent
from resonant.messages import whole_number
from resonant.reports.allowance import shortened
from resonant.reports.camera import data_url, filming, webp
from resonant.reports.curves import COLOURS, Band, draw_curves, image_bytes, new_figure
from resonant.reports.policy_map import by_influence, policy_map
from resonant.reports.replay import Recorder, episode_to_show
from resonant.reports.rule_table import rule_table
from resonant.reports.survey import survey_alone, survey_play
from resonant.rules.policy import Policy
from resonant.spaces.source import Env
from resonant.storage.files import PathLike, check_writable, write_atomically

BYTES = 4_800_000  # for all but the template itself; the table of rules gets what the rest leave
SHOWN_FEATURES = 100
CURVE_POINTS = 50
FEWEST_FOR_A_BAND = 5  # episodes
MAP_BYTES = 450_000


def report(policy: Policy, out: PathLike, env: Env | None = None, seed: int | None = 0) -> list[str]:
    """Write a page about an agent or a rule list, played on its own task unless `env` gives another.

    Returns the notes that the page shows on what it had to leave out, such as a replay with no environment.
    """
    if not isinstance(policy, Policy):
        raise ValueError("a report is of an agent or a RuleList; read a file with resonant.load or RuleList.load")
    seed = whole_number("seed", seed or 0)
    check_writable(out)
    notes, camera = [], None
    with ExitStack() as stack:
        try:
            camera = stack.enter_context(filming(policy, env))
        except (ValueError, OSError) as error:
            if env is not None:
                raise
            notes.append(f"No episode was played: {error}.")
        survey = survey_play(policy, camera.env, seed) if camera else survey_alone(policy)
        ranked = by_influence(policy, survey)
        axes, maps = policy_map(policy, survey, ranked)
        shown = sorted(ranked[:SHOWN_FEATURES])
        recorder = Recorder(policy, shown, axes)
        steps = recorder.episode(camera, seed, survey) if camera and survey.origin == "play" else []
        played = bool(steps)
        steps = steps or recorder.lone_states(survey)
        spec = camera and camera.env.unwrapped.spec
    if survey.problem:
        notes.append(f"Play stopped, so there is no score: {survey.problem}.")
    elif played and survey.evaluation is None:
        notes.append("There is no score, as no episode ended in the time that a report allows.")
    if camera and played and camera.problem:
        notes.append(f"There are no pictures: {camera.problem}.")

    task = policy.task
    actions = [
        shortened(name if task.actions.is_simple else name.replace(" AND ", ", "), 64) for name in task.actions.names
    ]
    colours = [_colour(action, len(actions)) for action in range(len(actions))]
    data = {
        "actions": actions,
        "colours": colours,
        "features": [shortened(task.features[index].name, 40) for index in shown],
        "map": maps,
        "steps": steps,
        "played": played,
        "valued": isinstance(policy, Agent),
    }
    about = _about_agent(policy) if isinstance(policy, Agent) else {"agent": None, "kind": "Rule list"}
    table = rule_table(policy, survey, BYTES - len(htmlsafe_json_dumps(data)) - len(str(about)))
    page = _template().render(
        data=data,
        table=table,
        counts=Counter(table.kinds),
        survey=survey,
        notes=[shortened(note, 600) for note in notes],
        task_name=shortened(spec.id if spec else task.source.id if task.source and env is None else "", 80),
        task=task,
        seed=seed,
        episode=episode_to_show(survey) + 1 if played else None,
        version=version("resonant"),
        **about,
    )
    write_atomically(out, page.encode(errors="replace"))
    return notes


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("resonant.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["count_of"] = lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}"
    return environment.get_template("report.html")


def _about_agent(agent: Agent) -> dict[str, Any]:
    return {
        "agent": agent,
        "kind": type(agent).__name__,
        "settings": asdict(agent.settings),
        "curve": _learning_curve(agent) if agent.history.returns else None,
        "neuron_map": _neuron_map(agent) if agent.name == "kohonen" else None,
    }


def _learning_curve(agent: Agent) -> str:
    """Blocks of episodes, each as its mean return and its confidence interval."""
    returns = np.array(agent.history.returns)
    size = max(-(-len(returns) // CURVE_POINTS), min(len(returns) // 10, FEWEST_FOR_A_BAND))
    blocks = np.pad(returns, (-len(returns) % size, 0), constant_values=np.nan).reshape(-1, size)
    ends = np.cumsum(agent.history.lengths)[::-size][::-1]
    figure, (axes,) = new_figure(size=(5.8, 4.7))
    ylabel = "return" if size == 1 else f"mean return of {size:,} episodes"
    band: Band = "confidence" if size >= FEWEST_FOR_A_BAND else None
    draw_curves(axes, ends, {"": blocks.T}, band=band, xlabel="training steps", ylabel=ylabel, legend=None)
    return data_url("image/svg+xml", image_bytes(figure, "svg"))


def _neuron_map(agent: Any) -> str:
    from resonant.reports.kohonen_map import draw_map

    image = Image.open(io.BytesIO(image_bytes(draw_map(agent)))).convert("RGB")
    return webp(image.crop(ImageOps.invert(image).getbbox()), MAP_BYTES, quality=85)  # without its white margins


def _colour(action: int, count: int) -> str:
    # Turning by the golden angle keeps neighbours apart however many there are.
    return COLOURS[action] if count <= len(COLOURS) else f"hsl({(205 + 137.508 * action) % 360:.0f} 62% 48%)"
