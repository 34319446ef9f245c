"""Giving LET names of a task new formulas. Each keeps its place among the variables, and so all that refers to it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from resonant.spaces.formula import MAX_DEPTH, Condition, Let, Variable, Within, depth_of, rebuilt, variables_in
from resonant.spaces.task import Task


def redefined(task: Task, changed: Mapping[int, Let]) -> Task:
    """`changed` has the new lines by their places in `task.variables`."""
    lets = dict(enumerate(task.lets, len(task.features))) | dict(changed)

    def before(place: int, names: tuple[int, ...]) -> Any:
        """The last name's formula, with those written out that are not worked out before this place."""

        def written_out(node: Any) -> Any:
            index = node.index if type(node) is Variable else node.feature if type(node) is Condition else -1
            if index in names:
                raise ValueError(f"{lets[index].name} would be defined by itself; give the new formula another name")
            if index < place:
                return node
            formula = before(place, (*names, index))
            return formula if type(node) is Variable else Within(formula, node.spans)

        if len(names) > MAX_DEPTH or depth_of(formula := rebuilt(lets[names[-1]].formula, written_out)) > MAX_DEPTH:
            raise ValueError(f"the new formula of {lets[place].name} is nested too deeply; give it another name")
        return formula

    new = lets | {place: replace(let, formula=before(place, (place,))) for place, let in changed.items()}
    result = replace(task, lets=tuple(new.values()))
    for old, now in zip(task.variables, result.variables, strict=True):
        if replace(old, name=now.name) != now:
            raise ValueError(f"{old.name} would take another kind of value than it has so far; give it another name")
    return result


def changed_name(lines: Iterable[Any], old: Task, new: Task) -> str | None:
    """A LET name that the lines rest on, and that has another formula in the new task."""
    used = variables_in(tuple(lines))
    for index, (then, now) in reversed(list(enumerate(zip(old.lets, new.lets, strict=False), len(old.features)))):
        if index in used:
            if then.formula != now.formula:
                return then.name
            used |= variables_in(then)
    return None
