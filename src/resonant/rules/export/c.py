"""A rule list as C99 that allocates nothing, and that C++ can compile or link."""

import re
from string import Template

from resonant.rules.export.inputs import FEATURES, describe
from resonant.rules.export.writer import Writer
from resonant.rules.lowering.statements import stems
from resonant.rules.printer import format_number, printable

_HEAD = """\
/* A policy exported by Resonant: C99, with no allocation. Never compile it with -ffast-math.
 *
 * ${name}_reset(&state) starts an episode.
 * ${name}_step(&state, features, action) writes each part of the action and gives 0. It gives -1 and changes nothing
 * where nothing decides, a formula has no finite value, or a feature is not finite or not one of its values.
 * ${name}_step_masked(&state, features, mask, action) takes only what has a flag in the mask that is not zero.
 *
 * To use this file as its own header, define ${NAME}_DECLARATIONS_ONLY before including it.
 */"""

_DECLARATIONS = """\
void ${name}_reset(${name}_state *state);
int ${name}_step(${name}_state *state, const double *features, double *action);
int ${name}_step_masked(${name}_state *state, const double *features, const unsigned char *mask, double *action);"""

_EXACT = """\
/* Each operation is rounded to double by itself, as in Resonant: no fused multiply-add, and no x87 registers. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC optimize("fp-contract=off")
#if (defined(__i386__) || defined(__x86_64__)) && !defined(__SSE2_MATH__)
#pragma GCC target("sse2", "fpmath=sse")
#pragma GCC optimize("excess-precision=fast")
#endif
#endif
"""

_FUNCTIONS = {
    "min": "(double a, double b) { return b < a ? b : a; }",
    "max": "(double a, double b) { return b > a ? b : a; }",
    "abs": "(double a) { return a > 0.0 ? a : 0.0 - a; }",
    "single": "(double a) { return (double)(float)a; }",
    "floor": """(double a)
{
    double whole = a > -4503599627370496.0 && a < 4503599627370496.0 ? (double)(long long)a : a; /* 2^52 */
    return whole > a ? whole - 1.0 : whole;
}""",
    "finite": """(double a, int *failed)
{
    if (a >= -1.7976931348623157e308 && a <= 1.7976931348623157e308) return a;
    *failed = 1;
    return 0.0;
}""",
    "divide": """(double a, double b, int *failed)
{
    if (b != 0.0) return ${name}_finite(a / b, failed);
    *failed = 1;
    return 0.0;
}""",
    "root": """(double a, int *failed)
{
    if (a >= 0.0) return ${name}_finite(sqrt(a), failed);
    *failed = 1;
    return 0.0;
}""",
}

_STEPS = """\
int ${name}_step_masked(${name}_state *state, const double *features, const unsigned char *mask, double *action)
{
    return ${name}_decide(state, features, mask, action) < 0 ? -1 : 0;
}

int ${name}_step(${name}_state *state, const double *features, double *action)
{
    return ${name}_step_masked(state, features, 0, action);
}
"""

_BY_INDEX = """\
int ${plain}_masked(const $real *features, const unsigned char *mask)
{
    double wide[${NAME}_FEATURES], action[${NAME}_PARTS];
    int i;

    for (i = 0; i < ${NAME}_FEATURES; i++) wide[i] = (double)features[i];
    return ${name}_decide(0, wide, mask, action);
}

int ${plain}(const $real *features)
{
    return ${plain}_masked(features, 0);
}
"""

_KEYWORDS = """and asm auto bool break case catch char class const continue default delete do double else enum export
extern false features float for friend goto if inline int long main mask namespace new not operator or private protected
public register restrict return short signed sizeof sqrt static struct switch template this throw true try typedef union
unsigned using virtual void volatile while xor"""


class CWriter(Writer):
    ASSIGN, FORBID, ALLOWED = "{} = {};", "allowed[{}] = 0;", "allowed[{}]"
    IF, ELSE_IF, ELSE, END_IF = "if ({}) {{", "}} else if ({}) {{", "} else {", "}"
    FOR, END_FOR = "for ({counter} = 0; {counter} < {times}; {counter}++) {{", "}"
    FAIL = REFUSE = "return -1;"
    CHECK_FAULT = "if (failed) return -1;"
    AND, OR, NOT, TRUE = " && ", " || ", "!({})", "1"
    RESERVED = frozenset(_KEYWORDS.split())

    def comment(self, text: str) -> str:
        """A space goes into whatever would close the comment, open another, or make a trigraph."""
        return "/* " + re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", printable(text)) + " */"

    def cell(self, name: str) -> str:
        return f"state->{name}"

    def call(self, function: str, arguments: list[str]) -> str:
        return f"{self.name}_{function}({', '.join(arguments)})"

    def fault(self, line: int) -> str:
        return "&failed"

    def element(self, table: str, index: str) -> str:
        return f"{table if table == FEATURES else f'{self.name}_{table}'}[{index}]"

    def index(self, value: str) -> str:
        return f"(int)({value})"

    def source(self) -> str:
        task, upper = self.task, self.name.upper()
        decision, cells = self._decision(), [cell.name for cell in self.routine.cells] or ["unused"]
        used = self.needed_functions
        # A float would round a wider feature before the rules saw it, so such a task has only the form for doubles.
        is_wide = any(feature.kind in ("float64", "integer") for feature in task.features)
        plain, real = (f"{self.name}_double", "double") if is_wide else (self.name, "float")
        by_index = task.actions.is_enumerated and not self.routine.cells
        values = self._value_table()

        def filled(template: str) -> str:
            return Template(template).substitute(name=self.name, NAME=upper, plain=plain, real=real)

        declarations = [
            *(f"#ifndef {upper}_DECLARED", f"#define {upper}_DECLARED", *_for_cpp('extern "C" {'), ""),
            *self._constants(),
            f"typedef struct {{ double {', '.join(cells)}; }} {self.name}_state;\n",
            filled(_DECLARATIONS),
        ]
        if by_index:
            declarations += ["", "/* These give the index of the action, or -1. */"]
            declarations += [f"{line};" for line in filled(_BY_INDEX).splitlines() if line.startswith("int ")]
        definitions = [
            *(["#include <math.h>", ""] if "root" in used else []),
            _EXACT,
            *values,
            *(
                f"static const double {self.name}_{table}[] = {{{', '.join(map(self.number, entries))}}};"
                for table, entries in self.tables.items()
            ),
            *(filled(f"static double ${{name}}_{name}{rest}\n") for name, rest in _FUNCTIONS.items() if name in used),
            *decision,
            f"void {self.name}_reset({self.name}_state *state)\n{{",
            *(f"    state->{cell} = 0.0;" for cell in cells),
            "}\n",
            filled(_STEPS),
            *([filled(_BY_INDEX)] if by_index else []),
            "#if defined(__GNUC__) && !defined(__clang__)\n#pragma GCC pop_options\n#endif",
        ]
        return "\n".join(
            [
                *(filled(_HEAD), *self.remarks(self.note), ""),
                *declarations,
                *([f"extern {values[1].removesuffix(' = {')};"] if values else []),
                *("", *_for_cpp("}"), "#endif", "", f"#ifndef {upper}_DECLARATIONS_ONLY", ""),
                *definitions,
                "#endif\n",
            ]
        )

    def _constants(self) -> list[str]:
        task, upper = self.task, self.name.upper()
        actions, prefix = task.actions, "" if self.name == "policy" else f"{upper}_"
        sizes = f"{upper}_FEATURES = {len(task.features)}, {upper}_PARTS = {len(actions.parts)}"
        groups = [
            ("FEATURE", task.features.names, list(map(describe, task.features))),
            ("PART", [part.name for part in actions.parts], list(map(describe, actions.parts))),
        ]
        if actions.is_enumerated:
            named = actions.is_simple and actions.parts[0].labels
            groups.append(("ACTION", named or list(map(str, range(len(actions)))), list(actions.names)))
        lines = [f"enum {{ {sizes}, {upper}_{'ACTIONS' if actions.is_enumerated else 'FLAGS'} = {actions.n_flags} }};"]
        for kind, names, remarks in groups:
            members = enumerate(zip(stems(names), remarks, strict=True))
            lines.append("enum {")
            lines += [f"    {prefix}{kind}_{stem.upper()} = {at}, {self.comment(text)}" for at, (stem, text) in members]
            lines.append("};")
        return [*lines, ""]

    def _decision(self) -> list[str]:
        actions, body, count = self.task.actions, self.body(), self.task.actions.n_flags
        body += [f"action[{part}] = {self.value(out)};" for part, out in enumerate(self.routine.outputs)]
        body.append("return (int)choice;" if actions.is_enumerated else "return 0;")
        names = self.declared
        can_fail = bool(self.functions & {"finite", "divide", "root"})
        start = [
            *(f"double {name} = 0.0;" for name in names),
            *([f"int {', '.join({**self.counters, 'i': None})};", f"unsigned char allowed[{count}];"] if count else []),
            *([f"int {', '.join(self.counters)};"] if self.counters and not count else []),
            *(["int failed = 0;"] if can_fail else []),
            "",
        ]
        entries = actions.masks.sources(count)
        if any(len(each) > 1 for each in entries):
            start.append("/* A mask whose length fits both readings is read part by part, as in Resonant. */")
            tests = (self.AND.join(f"mask[{entry}]" for entry in each) for each in entries)
            start += [f"allowed[{flag}] = !mask || ({test});" for flag, test in enumerate(tests)]
        elif count:
            start.append(f"for (i = 0; i < {count}; i++) allowed[i] = !mask || mask[i];")
        unread = [name for name in names if name not in self.read]
        unread += [*([] if self.routine.cells else ["state"]), "allowed" if count else "mask"]
        start.append(" ".join(f"(void){name};" for name in unread))
        arguments = f"{self.name}_state *state, const double *features, const unsigned char *mask, double *action"
        inside = (f"    {line}".rstrip() for line in (*start, *body))
        return [f"static int {self.name}_decide({arguments})", "{", *inside, "}\n"]

    def _value_table(self) -> list[str]:
        """Needed where actions are enumerated, unless an action's index is the action itself."""
        actions = self.task.actions
        if not actions.is_enumerated or (actions.is_simple and actions.levels[0] == tuple(range(len(actions)))):
            return []
        real = "double" if any(part.kind in ("float64", "integer") for part in actions.parts) else "float"
        rows = (
            ", ".join(
                f"{self.number(float(format_number(part, value)))}f" if real == "float" else self.number(value)
                for part, value in zip(actions.parts, row, strict=True)
            )
            for row in actions.table.tolist()
        )
        upper = self.name.upper()
        return [
            "/* One row for each action, one column for each part. */",
            f"const {real} {self.name}_action_values[{upper}_ACTIONS][{upper}_PARTS] = {{",
            *(f"    {{{row}}}," for row in rows),
            "};\n",
        ]


def _for_cpp(line: str) -> list[str]:
    return ["#ifdef __cplusplus", line, "#endif"]
