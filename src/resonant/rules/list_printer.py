"""A whole list as text that reads back as the same decisions."""

from collections.abc import Sequence
from dataclasses import replace

from resonant.rules.header import DESCRIPTION, format_header
from resonant.rules.printer import format_line, printable
from resonant.rules.rule import Line, Rule, Veto
from resonant.rules.spans import tidy
from resonant.spaces.formula import Comparison, Condition, Constant
from resonant.spaces.task import Task

_ALWAYS = (Comparison(Constant(0.0), "=", Constant(0.0)),)


def format_list(
    task: Task, rules: Sequence[Rule], vetoes: Sequence[Veto], note: str, header: bool, is_description: bool
) -> str:
    lines: list[Line] = [*task.lets, *vetoes, *(rules if is_description else _with_else_last(task, rules))]
    blocks = [
        [f"# {printable(line)}".rstrip() for line in note.splitlines()],
        [*(format_header(task) if header else []), *([DESCRIPTION] if is_description else [])],
        [_annotated(task, line) for line in lines],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _with_else_last(task: Task, rules: Sequence[Rule]) -> Sequence[Rule]:
    """Format 1 let rules follow ELSE, for where a mask strikes it out. It becomes a rule that always matches."""
    first = next((place for place, rule in enumerate(rules[:-1]) if not rule.conditions), None)
    if first is None or not (task.actions.is_free.all() or any(rule.conditions for rule in rules[first:])):
        return rules
    earlier = [replace(rule, conditions=rule.conditions or _ALWAYS) for rule in rules[:-1]]
    return [*earlier, rules[-1], *([rules[first]] if rules[-1].conditions else [])]


def _annotated(task: Task, line: Line) -> str:
    text = format_line(task, line)
    if isinstance(line, Rule | Veto) and "> inf" in text:
        plain = (test for test in line.conditions if isinstance(test, Condition))
        if not all(tidy(task.variables[index], spans) for index, spans in plain):
            return f"# can never hold: {text}"  # a learnt span may fall between two values
    return f"{text}  # {printable(line.note)}" if isinstance(line, Rule) and line.note else text
