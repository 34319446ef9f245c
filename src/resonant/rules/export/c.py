"""A rule list as C99 that allocates nothing and includes nothing."""

import re

from resonant.rules.export.code import Code, Dialect
from resonant.rules.printer import printable, quoted
from resonant.rules.rule_list import RuleList
from resonant.spaces.features import MAX_MAGNITUDE, Feature

_INTRODUCTION = """\
/* A policy exported by Resonant: C99, with no dependencies and no allocation.
 *
 * policy(features) gives the index of the action to take, or -1 where nothing decides or a feature is not finite.
 * policy_masked(features, mask) chooses only among the actions whose entry in the mask is not zero.
 */"""

_DECISION = """\
int {name}_masked(const {real} *features, const unsigned char *mask)
{{
    unsigned char allowed[POLICY_ACTIONS];
    int i;

    for (i = 0; i < POLICY_FEATURES; i++)
        if (!(features[i] >= -{limit} && features[i] <= {limit})) return -1;
    for (i = 0; i < POLICY_ACTIONS; i++)
        allowed[i] = !mask || mask[i];

{body}
    return -1;
}}

int {name}(const {real} *features)
{{
    return {name}_masked(features, 0);
}}
"""

_FROM_FLOATS = """
/* This task has features that a float cannot hold exactly. The two forms above take them as doubles. */
int policy_masked(const float *features, const unsigned char *mask)
{
    double wide[POLICY_FEATURES];
    int i;

    for (i = 0; i < POLICY_FEATURES; i++)
        wide[i] = (double)features[i];
    return policy_double_masked(wide, mask);
}

int policy(const float *features)
{
    return policy_masked(features, 0);
}
"""


def c_source(rules: RuleList) -> str:
    task = rules.task
    wide = any(feature.kind in ("float64", "integer") for feature in task.features)

    def reading(feature: Feature, index: str) -> str:
        return f"{'(float)' if wide and feature.kind == 'float32' else ''}features[{index}]"

    code = Code(task, Dialect(" && ", " || ", "1", "0", reading, _literal))
    forms = [("policy", "float"), *([("policy_double", "double")] if wide else [])]
    lines = [
        _INTRODUCTION,
        *map(_comment, rules.note.splitlines()),
        "",
        f"enum {{ POLICY_FEATURES = {len(task.features)}, POLICY_ACTIONS = {len(task.actions)} }};",
        "",
        "enum {",
        *(f"    {name} = {index}, {_comment(text)}" for name, index, text in code.described_features()),
        "};",
        "",
        "enum {",
        *(f"    {code.actions[index]} = {index}, {_comment(name)}" for index, name in enumerate(task.actions.names)),
        "};",
        "",
        *_value_table(rules, code),
    ]
    for name, real in forms:
        lines.append(f"int {name}(const {real} *features);")
        lines.append(f"int {name}_masked(const {real} *features, const unsigned char *mask);")
    name, real = forms[-1]
    limit = f"{MAX_MAGNITUDE}{'' if wide else 'f'}"
    decision = _DECISION.format(name=name, real=real, limit=limit, body="\n".join(_body(rules, code)))
    return "\n".join([*lines, "", decision + (_FROM_FLOATS if wide else "")])


def _body(rules: RuleList, code: Code) -> list[str]:
    lines = [] if rules.rules else ["(void)allowed;"]
    for veto in rules.vetoes.lines:
        barred = " ".join(f"allowed[{code.actions[action]}] = 0;" for action in veto.actions)
        lines += [_comment(rules.line(veto)), f"if ({code.test(veto.conditions)}) {{ {barred} }}"]
    for rule in rules.rules:
        action = code.actions[rule.action]
        test = code.test(rule.conditions, [f"allowed[{action}]"])
        lines += [_comment(rules.line(rule)), f"if ({test}) return {action};"]
    if rules.has_else:
        lines += [
            "/* Where the action of ELSE is not allowed, take the first that is. */",
            "for (i = 0; i < POLICY_ACTIONS; i++)",
            "    if (allowed[i]) return i;",
        ]
    return [f"    {line}" for line in lines]


def _value_table(rules: RuleList, code: Code) -> list[str]:
    """Needed unless an action's index is the action itself."""
    actions = rules.task.actions
    if actions.is_simple and actions.table[0, 0] == 0:
        return []
    real = "double" if any(part.kind in ("float64", "integer") for part in actions.parts) else "float"
    return [
        _comment(f"One row for each action: {', '.join(quoted(part.name) for part in actions.parts)}"),
        f"const {real} policy_action_values[POLICY_ACTIONS][{len(actions.parts)}] = {{",
        *(f"    {{{', '.join(map(_literal, actions.parts, row))}}}," for row in code.action_values()),
        "};",
        "",
    ]


def _literal(feature: Feature, number: str) -> str:
    if feature.kind == "category":
        return number
    return (number if "." in number or "e" in number else f"{number}.0") + ("f" if feature.kind == "float32" else "")


def _comment(text: str) -> str:
    """A space goes into whatever would close the comment, open another, or make a trigraph."""
    spaced = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", printable(text))
    return f"/* {spaced} */"
