"""A rule list as one readable source file with no dependencies."""

from collections.abc import Sequence

from resonant.messages import suggestion
from resonant.rules.export.c import CWriter
from resonant.rules.export.gdscript import GDScriptWriter
from resonant.rules.export.python import PythonWriter
from resonant.rules.export.structured_text import StructuredTextWriter
from resonant.rules.export.writer import Writer
from resonant.rules.rule import Rule, Veto
from resonant.spaces.task import Task

LANGUAGES: dict[str, type[Writer]] = {
    "c": CWriter,
    "python": PythonWriter,
    "st": StructuredTextWriter,
    "gdscript": GDScriptWriter,
}


def export(task: Task, rules: Sequence[Rule], vetoes: Sequence[Veto], note: str, language: str, name: str) -> str:
    if (key := str(language).casefold()) not in LANGUAGES:
        raise ValueError(f"cannot export to {language}; {suggestion(key, LANGUAGES)}")
    return LANGUAGES[key](task, rules, vetoes, note, name).source()
