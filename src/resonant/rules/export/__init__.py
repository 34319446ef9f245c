"""A rule list as one readable source file with no dependencies."""

from resonant.messages import suggestion
from resonant.rules.export.c import c_source
from resonant.rules.export.python import python_source
from resonant.rules.rule_list import RuleList

LANGUAGES = {"c": c_source, "python": python_source}


def export(rules: RuleList, language: str) -> str:
    if (name := str(language).casefold()) not in LANGUAGES:
        raise ValueError(f"cannot export to {language}; {suggestion(name, LANGUAGES)}")
    return LANGUAGES[name](rules)
