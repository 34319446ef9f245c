"""A rule list as an IEC 61131-3 function block in Structured Text."""

import re
from string import Template

from resonant.rules.export.inputs import FEATURES, describe
from resonant.rules.export.writer import Writer
from resonant.rules.lowering.statements import stems
from resonant.rules.printer import printable

_HEAD = """\
(* A policy exported by Resonant: IEC 61131-3 Structured Text.

   Call an instance once for each step, with reset TRUE at an episode's first. It sets the outputs, and ok to TRUE.
   Where nothing decides, a formula has no finite value, or an input is not finite or not one of its values, ok is
   FALSE and the outputs keep their last values. *)
"""

_CONVERTED = {"single": "REAL_TO_LREAL(LREAL_TO_REAL({}))"}
_FUNCTIONS = {
    "floor": """\
VAR_INPUT a : LREAL; END_VAR
${name}_floor := a;
IF ABS(a) < 4503599627370496.0 THEN (* from 2^52 on, every number is whole *)
    ${name}_floor := LINT_TO_LREAL(LREAL_TO_LINT(a));
    IF ${name}_floor > a THEN ${name}_floor := ${name}_floor - 1.0; END_IF;
END_IF;""",
    "finite": """\
VAR_INPUT a : LREAL; END_VAR
VAR_IN_OUT failed : BOOL; END_VAR
${name}_finite := 0.0;
IF ABS(a) <= 1.7976931348623157E308 THEN ${name}_finite := a; ELSE failed := TRUE; END_IF;""",
    "divide": """\
VAR_INPUT a : LREAL; b : LREAL; END_VAR
VAR_IN_OUT failed : BOOL; END_VAR
${name}_divide := 0.0;
IF b <> 0.0 THEN ${name}_divide := ${name}_finite(a / b, failed); ELSE failed := TRUE; END_IF;""",
    "root": """\
VAR_INPUT a : LREAL; END_VAR
VAR_IN_OUT failed : BOOL; END_VAR
${name}_root := 0.0;
IF a >= 0.0 THEN ${name}_root := ${name}_finite(SQRT(a), failed); ELSE failed := TRUE; END_IF;""",
}

# The standard's keywords, types, functions and blocks, and the names that the block itself declares.
_KEYWORDS = """abs abstract acos action add allowed and array asin at atan bool by byte case char choice class concat
configuration constant continue cos ctd ctu ctud date date_and_time delete dint div do dt dword else elsif en eno eq
exit exp expt extends f_edge f_trig failed false final find for from function function_block ge gt i if implements
initial_step insert int interface internal le left len limit lint ln log lreal lt ltime lword mask max method mid min
mod move mul mux namespace ne non_retain not null of ok on or override pointer private program protected public
r_edge r_trig read_only read_write real ref ref_to repeat replace reset resource retain return right rol ror rs rule
sel shl shr sin sint sqrt sr step string struct sub super tan task then this time time_of_day to tod tof ton tp
transition true trunc type udint uint ulint until using usint var wchar while with word wstring xor"""


class StructuredTextWriter(Writer):
    ASSIGN, FORBID, ALLOWED = "{} := {};", "allowed[{}] := FALSE;", "allowed[{}]"
    IF, ELSE_IF, ELSE, END_IF, NOTHING = "IF {} THEN", "ELSIF {} THEN", "ELSE", "END_IF;", ";"
    FOR, END_FOR = "FOR {counter} := 0 TO {last} DO", "END_FOR;"
    FAIL = REFUSE = "RETURN;"
    CHECK_FAULT = "IF failed THEN RETURN; END_IF;"
    AND, OR, NOT, TRUE = " AND ", " OR ", "NOT ({})", "TRUE"
    SIGNS = {"!=": "<>"}  # noqa: RUF012
    STOPS_EARLY = False  # the standard leaves that open
    RESERVED = frozenset(_KEYWORDS.split())

    def number(self, value: float) -> str:
        digits, _, power = repr(value + 0.0).partition("e")
        return f"{digits if '.' in digits else f'{digits}.0'}{power and f'E{int(power)}'}"

    def comment(self, text: str) -> str:
        """ASCII, as tools differ in their encoding, with a space in whatever would close or open a comment."""
        plain = printable(text).encode("ascii", "backslashreplace").decode()
        return "(* " + re.sub(r"\*(?=[)/])|[(/](?=\*)", r"\g<0> ", plain) + " *)"

    def cell(self, name: str) -> str:
        return name

    def call(self, function: str, arguments: list[str]) -> str:
        name = f"{self.name}_{function}" if function in _FUNCTIONS else function.upper()
        return _CONVERTED.get(function, name + "({})").format(", ".join(arguments))

    def fault(self, line: int) -> str:
        return "failed"

    def element(self, table: str, index: str) -> str:
        return f"input_{self.stems[int(index)]}" if table == FEATURES else f"{table}[{index}]"

    def index(self, value: str) -> str:
        return f"LREAL_TO_DINT({value})"

    def counter(self, name: str) -> str:
        return f"DINT_TO_LREAL({name})"

    def source(self) -> str:
        if re.match(r"(?i)(var|end)_|.+_to_.", self.name):
            raise ValueError(f"{self.name} cannot name an export, as Structured Text keeps such words for itself")
        body = self._statements()
        functions = [
            f"FUNCTION {self.name}_{name} : LREAL\n{Template(rest).substitute(name=self.name)}\nEND_FUNCTION\n"
            for name, rest in _FUNCTIONS.items()
            if name in self.needed_functions
        ]
        block = [f"FUNCTION_BLOCK {self.name}", *self._declarations(), "", *body, "END_FUNCTION_BLOCK\n"]
        return "\n".join([_HEAD, *self.remarks(self.note), *functions, *block])

    def _outputs(self) -> list[str]:
        return [f"output_{stem}" for stem in stems(part.name for part in self.task.actions.parts)]

    def _statements(self) -> list[str]:
        actions, forget = self.task.actions, [f"    {cell.name} := 0.0;" for cell in self.routine.cells]
        flags = (self.AND.join(f"mask[{entry}]" for entry in each) for each in actions.masks.sources(actions.n_flags))
        return [
            "ok := FALSE;",
            *(["IF reset THEN", *forget, "END_IF;"] if forget else []),
            *(f"allowed[{flag}] := {test};" for flag, test in enumerate(flags)),
            *self.body(),
            *(f"{name} := {out.name};" for name, out in zip(self._outputs(), self.routine.outputs, strict=True)),
            "ok := TRUE;",
        ]

    def _declarations(self) -> list[str]:
        task, count = self.task, self.task.actions.n_flags
        flags = f"ARRAY[0..{count - 1}] OF BOOL"
        mask = f"mask : {flags} := [{count}(TRUE)]; (* only what has a true flag is taken *)"
        inputs = zip((f"input_{stem}" for stem in self.stems), task.features, strict=False)
        given, made = (
            [f"{name} : LREAL; {self.comment(describe(feature))}" for name, feature in pairs]
            for pairs in (inputs, zip(self._outputs(), task.actions.parts, strict=True))
        )
        sections = {
            "VAR_INPUT": [*given, "reset : BOOL;", *[mask] * bool(count)],
            "VAR_OUTPUT": [*made, "ok : BOOL;"],
            "VAR": [f"{cell.name} : LREAL;" for cell in self.routine.cells],
            "VAR CONSTANT": [
                f"{table} : ARRAY[0..{len(entries) - 1}] OF LREAL := [{', '.join(map(self.number, entries))}];"
                for table, entries in self.tables.items()
            ],
            "VAR_TEMP": [
                *(f"{name} : LREAL;" for name in self.declared),
                *(f"{name} : DINT;" for name in self.counters),
                *[f"allowed : {flags};"] * bool(count),
                "failed : BOOL;",
            ],
        }
        return ["\n    ".join([kind, *lines]) + "\nEND_VAR" for kind, lines in sections.items() if lines]
