"""A rule list as a Python module that needs only the standard library."""

from resonant.rules.export.code import Code, Dialect
from resonant.rules.printer import printable, quoted
from resonant.rules.rule_list import RuleList
from resonant.spaces.features import MAX_MAGNITUDE, Feature

# Fixed text fills the first two lines, where a comment could otherwise declare the file's encoding.
_INTRODUCTION = '''\
"""A policy exported by Resonant. It needs only Python's standard library.

policy(features) gives the action to take, and raises ValueError where nothing decides or a feature is not finite.
policy(features, mask) chooses only among the actions whose entry in the mask is true.
"""
'''

_SINGLE = '''\
def single(number):
    """The number in single precision, in which the rules were made; this keeps their boundaries exact."""
    return array("f", [number])[0]

'''

_START = """\
def policy(features, mask=None):
    x = [float(value) for value in features]
    if len(x) != {features} or not all(abs(value) <= {limit} for value in x):
        raise ValueError(f"expected {features} finite features, not {{x}}")
    allowed = [True] * len(ACTIONS) if mask is None else [bool(flag) for flag in mask]
    if len(allowed) != len(ACTIONS):
        raise ValueError(f"the mask has {{len(allowed)}} entries instead of {{len(ACTIONS)}}")
"""


def python_source(rules: RuleList) -> str:
    task, actions = rules.task, rules.task.actions
    code = Code(task, Dialect(" and ", " or ", "True", "False", _reading, _literal))
    rounds = any(task.features.single_precision)
    values = [row[0] if actions.is_simple else f"({', '.join(row)},)" for row in code.action_values()]
    lines = [
        _INTRODUCTION,
        *(["from array import array", ""] if rounds else []),
        *(_comment(line) for line in rules.note.splitlines()),
        *([""] if rules.note else []),
        *(f"{name} = {index}  {_comment(text)}" for name, index, text in code.described_features()),
        "",
        *(f"{code.actions[index]} = {index}  {_comment(name)}" for index, name in enumerate(actions.names)),
        "",
        _comment(f"What the task takes for each action: {', '.join(quoted(part.name) for part in actions.parts)}"),
        f"ACTIONS = [{', '.join(values)}]",
        "\n",
        *([_SINGLE] if rounds else []),
        _START.format(features=len(task.features), limit=MAX_MAGNITUDE),
        *(f"    {line}" for line in _body(rules, code)),
    ]
    return "\n".join(lines) + "\n"


def _body(rules: RuleList, code: Code) -> list[str]:
    lines = []
    for veto in rules.vetoes.lines:
        barred = (f"    allowed[{code.actions[action]}] = False" for action in veto.actions)
        lines += [_comment(rules.line(veto)), f"if {code.test(veto.conditions)}:", *barred]
    for rule in rules.rules:
        action = code.actions[rule.action]
        test = code.test(rule.conditions, [f"allowed[{action}]"])
        lines += [_comment(rules.line(rule)), f"if {test}:", f"    return ACTIONS[{action}]"]
    if rules.has_else:
        lines += [
            "# Where the action of ELSE is not allowed, take the first that is.",
            "if any(allowed):",
            "    return ACTIONS[allowed.index(True)]",
        ]
    return [*lines, 'raise ValueError(f"no rule gives an allowed action for {x}")']


def _reading(feature: Feature, index: str) -> str:
    return f"single(x[{index}])" if feature.kind == "float32" else f"x[{index}]"


def _literal(feature: Feature, number: str) -> str:
    return number if feature.rounded(float(number)) == float(number) else f"single({number})"


def _comment(text: str) -> str:
    return f"# {printable(text)}".rstrip()
