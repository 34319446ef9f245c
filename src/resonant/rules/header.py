"""Writing the header that lets a rule file stand alone."""

from collections.abc import Sequence
from math import inf
from typing import Any

from resonant.rules.printer import as_json, format_number, quoted
from resonant.rules.spans import nearest
from resonant.spaces.features import Feature
from resonant.spaces.layout import Array, Group, Layout, Number, Rounded
from resonant.spaces.levels import is_named
from resonant.spaces.task import Task

FORMAT_VERSION = 2
DESCRIPTION = "DESCRIPTION  # of an agent, so this list cannot be run, exported or inserted"


def format_header(task: Task) -> list[str]:
    features, actions = task.features, task.actions
    lines = [f"FORMAT {FORMAT_VERSION}"]
    if task.source:
        source = task.source.with_cap(task.max_episode_steps)
        lines.append(f"TASK {as_json(source.id)} {as_json(source.args)}".removesuffix(" {}"))
    lines += [f"FEATURE {_declaration(feature)}" for feature in features]
    for part, levels in zip(actions.parts, actions.levels, strict=True):
        lines.append(f"ACTION {_declaration(part, () if is_named(part) else levels)}")
    if (nesting := _nesting(features.layout)) != [len(features)]:
        lines.append(f"INPUT {as_json(nesting)}")
    if (nesting := _nesting(actions.layout)) != ("number" if actions.is_simple else [len(actions.parts)]):
        lines.append(f"OUTPUT {as_json(nesting)}")
    return lines


def _declaration(feature: Feature, levels: Sequence[float] = ()) -> str:
    words = [quoted(feature.name), feature.kind]
    implied = (0, len(feature.labels) - 1) if feature.labels else (-inf, inf)
    if (feature.low, feature.high) != implied:
        words.append(" TO ".join(format_number(feature, nearest(feature, end)) for end in (feature.low, feature.high)))
    if not feature.is_real and len(levels) > 2 and levels[-1] - levels[0] == len(levels) - 1:
        words.append(f"({levels[0]:.0f} TO {levels[-1]:.0f})")
    elif members := [*map(quoted, feature.labels), *(format_number(feature, level) for level in levels)]:
        words.append(f"({', '.join(members)})")
    return " ".join(words)


def _nesting(layout: Layout) -> Any:
    """A layout as JSON: a shape for an array, an object for a Dict, a list of nestings for a Tuple."""
    match layout:
        case Rounded():
            return _nesting(layout.inner)
        case Array():
            return [int(size) for size in layout.shape]
        case Number():
            return "packed" if layout.digits else "number"
        case Group():
            members = {key: _nesting(member) for key, member in layout.members}
            return members if layout.is_dict else list(members.values())
