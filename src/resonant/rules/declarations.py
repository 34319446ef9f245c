"""Reading a header into a task, and holding it against the task that the rules are given."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf, isfinite, prod
from typing import Any

from resonant.messages import listing
from resonant.rules.header import FORMAT_VERSION
from resonant.rules.spans import nearest
from resonant.rules.syntax import Mistake, Node, Token, is_number, number, read_json, spelling
from resonant.spaces.actions import Actions
from resonant.spaces.features import Feature, Features
from resonant.spaces.layout import Array, Group, Layout, Number
from resonant.spaces.levels import checked_levels, choose_levels, every_value
from resonant.spaces.source import Env, Source, check_fixed_units, make
from resonant.spaces.task import Task, compare_kinds

MAX_DEPTH = 32


def read_header(statements: Sequence[Node], version: int | None) -> tuple[Source | None, Task | None]:
    """What the TASK line names, and the task that the FEATURE and ACTION lines declare."""
    source, features, parts, levels = None, [], [], []
    single: dict[str, Token] = {}  # the value of each kind of line that may stand only once
    for kind, words in statements:
        where = words[0]
        keyword = where.type if kind in ("nesting", "declaration") else kind.upper()
        if keyword in single:
            raise Mistake(where, f"there is already a {keyword} line; keep one header")
        try:
            if keyword == "FEATURE":
                features.append(_feature(*words[1:]))
            elif keyword == "ACTION":
                part, values = _part(words[1], words[2], words[3], words[4], version)
                parts.append(part)
                levels.append(values)
            else:
                single[keyword] = words[-1]
                source = _source(*words) if keyword == "TASK" else source
        except ValueError as error:
            raise Mistake(where, str(error)) from None
    if not features and not parts:
        return source, None
    try:
        if not features or not parts:
            raise ValueError("a header needs both FEATURE and ACTION lines, or neither")
        observations, actions = _layout(single.get("INPUT"), features), _layout(single.get("OUTPUT"), parts)
        if isinstance(actions, Number) and actions.digits:
            raise Mistake(single["OUTPUT"], "actions cannot be packed")
        return source, Task(Features(features, observations), Actions(parts, levels, actions), source)
    except ValueError as error:
        raise Mistake(statements[-1].parts[0], str(error)) from None


def version_of(text: str) -> int | None:
    """Found before parsing, because a later format may have lines that this grammar lacks."""
    found = re.search(r"(?im)^[^\S\n]*+format[^\S\n]++([^\s#]{1,20})", text)
    if found and found[1] not in map(str, range(1, FORMAT_VERSION + 1)):
        message = f"this release reads formats up to {FORMAT_VERSION}, not {found[1]}; upgrade Resonant to read this"
        raise Mistake(found.start(1), message)
    return int(found[1]) if found else None


def settle(
    source: Source | None, header: Task | None, env: Env | Task | None, naming: dict[str, Any], continuous: bool
) -> tuple[Task, Task]:
    """The task that the rules will run on, and the same task under the names that the text uses."""
    if isinstance(env, Task) or (env is None and header):
        if naming:
            raise ValueError(f"{listing(naming)} can only be given along with an environment")
        task = env or header
        assert task is not None
        return task, task if header in (None, task) else in_words_of(header, task)
    if env is None and source is None:
        raise ValueError("these rules have no header, so name their task (--env on the command line, env= in Python)")
    instance, source = (source.remake(), source) if env is None and source else make(env)  # type: ignore[arg-type]
    try:
        check_fixed_units(instance)
        task = Task.from_env(instance, source, continuous=continuous or bool(header and not naming), **naming)
        if not header or naming:
            return task, in_words_of(header, task) if header else task
        bound = header.bind(instance).at(instance, source)  # the file's own names and levels hold
        in_words_of(header, replace(task, actions=Actions(task.actions.parts, header.actions.levels)))
        return bound, bound
    finally:
        if instance is not env:
            instance.close()


def in_words_of(header: Task, task: Task) -> Task:
    """The task under the header's names, for reading that file's rules; or an error on what differs."""
    same_id = bool(header.source and task.source and header.source.id == task.source.id)
    features = _renamed("feature", list(header.features), list(task.features), same_id)
    parts = _renamed("action part", header.actions.parts, task.actions.parts, same_id)
    for part, ours, theirs in zip(parts, header.actions.levels, task.actions.levels, strict=True):
        if ours and theirs and [f"{level:.6g}" for level in ours] != [f"{level:.6g}" for level in theirs]:
            raise ValueError(
                f"the environment does not fit: its {part.name} has the levels {listing(map(part.format, theirs))}, "
                f"not {listing(map(part.format, ours))}; set action_levels to match"
            )
    return Task(Features(features), Actions(parts, task.actions.levels), lets=task.lets)


def _renamed(noun: str, ours: Sequence[Feature], theirs: Sequence[Feature], same_id: bool) -> list[Feature]:
    compare_kinds(noun, list(ours), list(theirs))
    for our, their in zip(ours, theirs, strict=True):
        # Other names are the user's own for the same task, or stand in for x0, x1, ...; otherwise it is another task.
        unnamed = any(re.fullmatch(r"x\d+|action\d*", feature.name) for feature in (our, their))
        if not (same_id or unnamed or our.name.casefold() == their.name.casefold()):
            raise ValueError(f"the environment does not fit: it has the {noun} {their.name} in place of {our.name}")
        mine, other = ([label.casefold() for label in feature.labels] for feature in (our, their))
        if mine and other and mine != other and (not same_id or set(mine) == set(other)):
            raise ValueError(
                f"the environment does not fit: its {their.name} is one of {listing(their.labels)}, "
                f"not {listing(our.labels)}"
            )
    return [
        replace(their, name=our.name, labels=our.labels if our.labels and our.kind == "category" else their.labels)
        for our, their in zip(ours, theirs, strict=True)
    ]


def _source(name: Token, keywords: Token | None) -> Source:
    args = read_json(keywords) if keywords else {}
    if not isinstance(args, dict):
        raise ValueError('a task\'s keywords are a JSON object, such as {"size": 8}')
    return Source(spelling(name), args)


def _feature(name: Token, kind: Token, bounds: list[Token] | None, members: list[list[Any]] | None) -> Feature:
    labels = tuple(map(spelling, _singles(members or [])))
    bare = Feature(spelling(name), "float32" if kind.casefold() == "float32" else "float64")
    implied = (0.0, len(labels) - 1.0) if labels else (-inf, inf)
    low, high = (nearest(bare, number(end)) for end in bounds) if bounds else implied
    if low > high:
        raise ValueError(f"the bounds of {bare.name} are the wrong way round")
    if low == inf or high == -inf or (kind.casefold() == "integer" and any(end % 1 > 0 for end in (low, high))):
        raise ValueError(f"{bare.name} cannot have these bounds")
    if kind.casefold() == "category" and not (low.is_integer() and high.is_integer()):
        raise ValueError("a category needs its values, as in (red, green) or 0 TO 7")
    return Feature(bare.name, kind.casefold(), low, high, labels)  # type: ignore[arg-type]


def _part(
    name: Token, kind: Token, bounds: list[Token] | None, members: list[list[Any]] | None, version: int | None
) -> tuple[Feature, Sequence[float]]:
    """Format 1 always had levels, and a list after ``integer`` named the values."""
    are_numbers = all(is_number(end) for ends in members or [] for end in ends)
    has_levels = kind.casefold().startswith("float") or (kind.casefold() == "integer" and version != 1 and are_numbers)
    if not members or not has_levels:
        part = _feature(name, kind, bounds, members)
        return part, choose_levels([part], continuous=version != 1)[0]
    part = _feature(name, kind, bounds, None)
    if not part.is_real and len(members) == 1:
        levels = list(every_value(replace(part, low=number(members[0][0]), high=number(members[0][-1]))))
    else:
        levels = [nearest(part, number(token)) for token in _singles(members) if are_numbers]
    if not levels or levels != sorted(set(levels)) or not all(map(isfinite, levels)):
        raise ValueError(f"the levels of {part.name} must be finite numbers in rising order")
    part = replace(part, low=min(part.low, levels[0]), high=max(part.high, levels[-1]))
    return (part if bounds else replace(part, low=levels[0], high=levels[-1])), checked_levels(part, levels)


def _singles(members: list[list[Any]]) -> list[Token]:
    for ends in members:
        if len(ends) > 1:
            raise Mistake(ends[0], "list each value here, without TO")
    return [ends[0] for ends in members]


def _layout(token: Token | None, features: list[Feature]) -> Layout | None:
    if token is None:
        return None
    nesting, left = read_json(token), iter(features)
    if nesting == "packed" and all(feature.kind == "category" and feature.low == 0 for feature in features):
        return Number(tuple(int(feature.high) + 1 for feature in features))
    layout = _nested(nesting, left, 0)
    if layout is None or next(left, None):
        raise Mistake(token, f"this does not describe how the {len(features)} declared values are nested")
    return layout


def _nested(nesting: Any, left: Iterator[Feature], depth: int) -> Layout | None:
    if nesting == "number":
        return Number() if (feature := next(left, None)) and not feature.is_real else None
    if not isinstance(nesting, list | dict) or depth > MAX_DEPTH:
        return None
    if isinstance(nesting, list) and len(nesting) <= MAX_DEPTH and all(type(n) is int and n > 0 for n in nesting):
        kinds = [feature.kind for feature in islice(left, min(prod(nesting), 2**30))]
        if len(kinds) != prod(nesting) or len({kind if "float" in kind else "" for kind in kinds}) > 1:
            return None
        return Array(tuple(nesting), kinds[0] if "float" in kinds[0] else "int64")
    members: list[tuple[str | int, Layout]] = []
    for key, member in nesting.items() if isinstance(nesting, dict) else enumerate(nesting):
        if (layout := _nested(member, left, depth + 1)) is None:
            return None
        members.append((key, layout))
    return Group(tuple(members), isinstance(nesting, dict)) if members else None
