"""A rule list as a script that is valid in Godot 3 and in Godot 4."""

from functools import cached_property
from math import frexp

from resonant.rules.export.inputs import FEATURES
from resonant.rules.export.writer import Writer
from resonant.rules.printer import printable

_HEAD = """\
# A policy exported by Resonant, for Godot 3 and 4.
#
#   var {name} = preload("{name}.gd").new()
#   var action = {name}.step(features)
#
# Call reset() at the start of each episode. The action is an array, unless it is one whole number. With a mask as well,
# step takes only what has a true flag there. It gives null and changes nothing where nothing decides, a formula has no
# finite value, or a feature is not finite or not one of its values.
"""

_FUNCTIONS = {
    "min": "(a, b):\n\treturn b if b < a else a  # Godot 3's own min and max round to single precision",
    "max": "(a, b):\n\treturn b if b > a else a",
    "single": "(a):\n\treturn Color(a, 0.0, 0.0).r  # a colour holds single precision in every build of Godot",
    "floor": "(a):\n\treturn floor(a) + 0.0",
    "finite": "(a):\n\tif is_nan(a) or is_inf(a):\n\t\t_failed = true\n\t\treturn 0.0\n\treturn a",
    "divide": "(a, b):\n\treturn _finite(a / b if b != 0.0 else NAN)",
    "root": "(a):\n\treturn _finite(sqrt(a) if a >= 0.0 else NAN)",
}


class GDScriptWriter(Writer):
    ASSIGN, FORBID, ALLOWED = "{} = {}", "allowed[{}] = false", "allowed[{}]"
    IF, ELSE_IF, ELSE, NOTHING = "if {}:", "elif {}:", "else:", "pass"
    FOR = "for {counter} in range({times}):"
    FAIL = REFUSE = "return null"
    CHECK_FAULT = "if _failed: return null"
    AND, OR, NOT, TRUE = " and ", " or ", "not ({})", "true"
    INDENT = "\t"

    @cached_property
    def _long_numbers(self) -> dict[float, str]:
        return {}

    def number(self, value: float) -> str:
        """Godot reads a decimal exactly only while its digits and its power of ten each fit a float64."""
        digits, _, power = (text := repr(value + 0.0)).partition("e")
        if len(digits.strip("-")) <= 16 and abs(int(power or 0)) + len(digits) <= 22:
            return text
        return self._long_numbers.setdefault(value, f"NUMBER_{len(self._long_numbers) + 1}")

    def comment(self, text: str) -> str:
        return f"# {printable(text)}".rstrip()

    def cell(self, name: str) -> str:
        return f"_{name}"

    def call(self, function: str, arguments: list[str]) -> str:
        return f"{'_' * (function in _FUNCTIONS)}{function}({', '.join(filter(None, arguments))})"

    def fault(self, line: int) -> str:
        return ""

    def element(self, table: str, index: str) -> str:
        return f"float({table}[{index}])" if table == FEATURES else f"{table.upper()}[{index}]"

    def index(self, value: str) -> str:
        return f"int({value})"

    def counter(self, name: str) -> str:
        return f"float({name})"

    def source(self) -> str:
        step, cells = self._step(), [self.cell(cell.name) for cell in self.routine.cells]
        tables = [
            f"const {table.upper()} = [{', '.join(map(self.number, entries))}]"
            for table, entries in self.tables.items()
        ]
        blocks = [
            [_HEAD.format(name=self.name), *self.remarks(self.note), *self.legend()],
            [*(f"const {name} = {_exactly(value)}" for value, name in self._long_numbers.items()), *tables],
            [*(f"var {cell} = 0.0" for cell in cells), "var _failed = false"],
            ["func reset():", *(f"\t{cell} = 0.0" for cell in cells), "\t_failed = false"],
            ["func step(features, mask = []):", *(f"\t{line}" for line in step)],
            *([f"func _{name}{rest}"] for name, rest in _FUNCTIONS.items() if name in self.needed_functions),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    def _step(self) -> list[str]:
        actions, body, count = self.task.actions, self.body(), self.task.actions.n_flags
        outputs = zip(self.routine.outputs, actions.is_whole, strict=True)
        parts = ", ".join(f"int({out.name})" if is_whole else out.name for out, is_whole in outputs)
        flags = (self.AND.join(f"bool(mask[{entry}])" for entry in each) for each in actions.masks.sources(count))
        masking = [
            f"var allowed = [{', '.join(['true'] * count)}]",
            f"if len(mask) == {count}:",
            f"\tallowed = [{', '.join(flags)}]",
            "elif len(mask):",
            "\treturn null",
        ]
        return [
            f"if len(features) != {len(self.task.features)}:",
            "\treturn null",
            *(masking if count else []),
            *(f"var {name} = 0.0" for name in self.declared),
            "_failed = false",
            *body,
            f"return {parts}" if actions.is_simple else f"return [{parts}]",
        ]


def _exactly(value: float) -> str:
    fraction, power = frexp(value)
    return f"{int(fraction * 2**53)} * pow(2.0, -52.0) * pow(2.0, {power - 1}.0)  # {value!r}"
