"""A rule list as a Python module that needs only the standard library."""

import builtins
import keyword
from string import Template

from resonant.rules.export.inputs import FEATURES
from resonant.rules.export.writer import Writer
from resonant.rules.printer import format_number, printable

# Fixed text fills the first two lines, where a comment could otherwise declare the file's encoding.
_HEAD = '''\
"""A policy exported by Resonant. It needs only Python's standard library.

Make one ${Name}() for each episode, and call it with the features to get the action: a tuple, unless it is one
whole number. With a mask as well, it takes only what has a true flag there. It raises ValueError and changes nothing
where nothing decides, a formula has no finite value, or a feature is not finite or not one of its values.
"""

import array as _array
import itertools as _itertools
import math as _math
'''

_FUNCTIONS = {
    "single": '''(a):
    """The number in single precision, in which the rules were made; this keeps their boundaries exact."""
    return _array.array("f", [a])[0]''',
    "floor": """(a):
    return float(_math.floor(a))""",
    "finite": """(a, where):
    if not _math.isfinite(a):
        raise ValueError(f"{where} overflows")
    return a""",
    "divide": """(a, b, where):
    if b == 0:
        raise ValueError(f"{where} divides by zero")
    return _finite(a / b, where)""",
    "root": """(a, where):
    if a < 0:
        raise ValueError(f"{where} takes the square root of a negative number")
    return _finite(_math.sqrt(a), where)""",
}

_MASK = '''\
def _allowed(mask):
    """A mask has a flag for each action or, as a tuple or end to end, the flags of each part."""
    if mask is None:
        return [True] * $count
    flags = [flag for each in mask for flag in (each if hasattr(each, "__len__") else [each])]
$switches    if not all(hasattr(flag, "real") and flag >= 0 for flag in flags):
        raise ValueError(f"the mask must hold only flags, not {mask}")
$joined    if len(flags) != $count:
        raise ValueError(f"the mask has {len(flags)} entries instead of $count")
    return [bool(flag) for flag in flags]
'''

_SWITCHES = """\
    if len(flags) == $parts and all(flag in (0, 1, 2) and "bool" not in type(flag).__name__ for flag in flags):
        flags = [side for flag in flags for side in (flag != 1, flag != 0)]  # 0 is held off, 1 held on and 2 free
"""

_JOINED = """\
    if len(flags) == $total:
        flags = [all(each) for each in _itertools.product($slices)]
"""

_CALL = """\
    def __call__(self, features, mask=None):
        features = [float(value) for value in features]
        if len(features) != $features:
            raise _refusal(features)
        allowed = _allowed(mask)"""

_REFUSAL = """\
def _refusal(features):
    return ValueError(f"expected $features finite features, each one of its values, not {features}")
"""


class PythonWriter(Writer):
    ASSIGN, FORBID, ALLOWED = "{} = {}", "allowed[{}] = False", "allowed[{}]"
    IF, ELSE_IF, ELSE, NOTHING = "if {}:", "elif {}:", "else:", "pass"
    FOR = "for {counter} in range({times}):"
    FAIL = 'raise ValueError(f"no rule gives an allowed action for {features}")'
    REFUSE = "raise _refusal(features)"
    AND, OR, NOT, TRUE = " and ", " or ", "not ({})", "True"
    RESERVED = frozenset(name.lower().replace("_", "") for name in (*keyword.kwlist, *dir(builtins), "actions"))

    def comment(self, text: str) -> str:
        return f"# {printable(text)}".rstrip()

    def cell(self, name: str) -> str:
        return f"self.{name}"

    def call(self, function: str, arguments: list[str]) -> str:
        return f"{'_' * (function in _FUNCTIONS)}{function}({', '.join(arguments)})"

    def fault(self, line: int) -> str:
        return f'"line {line}"' if line else '"a formula"'

    def element(self, table: str, index: str) -> str:
        return f"{table if table == FEATURES else f'_{table.upper()}'}[{index}]"

    def index(self, value: str) -> str:
        return f"int({value})"

    def source(self) -> str:
        task, actions = self.task, self.task.actions
        camel = "".join(word[0].upper() + word[1:] for word in self.name.split("_"))
        body, listed = self.body(), self._actions()
        used = self.needed_functions
        whole = zip(self.routine.outputs, actions.is_whole, strict=True)
        parts = [f"int({out.name})" if is_whole else out.name for out, is_whole in whole]
        body.append("return ACTIONS[int(choice)]" if listed else f"return {self._action(parts)}")
        cells = [f"        self.{cell.name} = 0.0" for cell in self.routine.cells]
        lines = [
            Template(_HEAD).substitute(Name=camel),
            *self.remarks(self.note),
            *self.legend(),
            "\n",
            *(f"def _{name}{rest}\n\n" for name, rest in _FUNCTIONS.items() if name in used),
            self._mask() + "\n",
            Template(_REFUSAL).substitute(features=len(task.features)) + "\n",
            *(f"_{table.upper()} = [{', '.join(map(self.number, entries))}]" for table, entries in self.tables.items()),
            *([f"ACTIONS = [{', '.join(listed)}]"] if listed else []),
            *(["\n"] if listed or self.tables else []),
            f"class {camel}:",
            *(["    def __init__(self):", *cells, ""] if cells else []),
            Template(_CALL).substitute(features=len(task.features)),
            *(f"        {line}" for line in body),
        ]
        if not cells and camel != self.name:
            lines += ["\n", f"def {self.name}(features, mask=None):", f"    return {camel}()(features, mask)"]
        return "\n".join(lines) + "\n"

    def _action(self, parts: list[str]) -> str:
        return parts[0] if self.task.actions.is_simple else f"({', '.join(parts)}{',' * (len(parts) == 1)})"

    def _actions(self) -> list[str]:
        """What the task takes for each enumerated action."""
        actions, listed = self.task.actions, []
        for row in actions.table.tolist() if actions.is_enumerated else []:
            pairs = zip(actions.parts, row, strict=True)
            texts = [self.in_precision(p, format_number(p, v)) if p.is_real else str(int(v)) for p, v in pairs]
            listed.append(self._action(texts))
        return listed

    def _mask(self) -> str:
        actions = self.task.actions
        starts, parts = actions.starts, len(actions.parts)
        slices = ", ".join(f"flags[{starts[part]}:{starts[part + 1]}]" for part in range(parts))
        joined = Template(_JOINED).substitute(total=starts[-1], slices=slices)
        switches = Template(_SWITCHES).substitute(parts=parts)
        return Template(_MASK).substitute(
            count=actions.n_flags,
            switches=switches if actions.masks.are_switches else "",
            joined=joined if actions.is_enumerated and parts > 1 else "",
        )
