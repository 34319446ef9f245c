"""From rule text to statements made of tokens, and errors that point into the text."""

import json
import re
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from resonant.messages import suggestion
from resonant.rules.printer import printable

DECIMAL_COMMA = "this looks like a decimal comma; write a point (0.5), or a space after a comma between two values"


class Mistake(Exception):
    """Something is wrong at this offset into the text, or at this token."""

    def __init__(self, where: Token | int, message: str) -> None:
        super().__init__(message)
        self.offset = where if isinstance(where, int) else where.start_pos or 0

    def located(self, text: str, origin: str) -> ValueError:
        line, column = text.count("\n", 0, self.offset) + 1, self.offset - text.rfind("\n", 0, self.offset)
        return ValueError(printable(f"{origin and origin + ', '}line {line}, column {column}: {self}"))


class Statement(NamedTuple):
    kind: str  # the name of a rule of the grammar
    parts: list[Any]


class Membership(NamedTuple):
    name: Token
    negated: Token | None
    members: list[list[Any]]  # each one value, or the two ends of a span


class _Plain:
    """Lists in place of trees, built while parsing."""

    start = actions = conditions = members = member = bounds = list
    comparison = tuple
    membership = Membership._make
    rule, otherwise, veto, format, task, nesting, declaration = (
        staticmethod(partial(Statement, kind))
        for kind in ("rule", "otherwise", "veto", "format", "task", "nesting", "declaration")
    )


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_Plain())


def statements(text: str) -> list[Statement]:
    """The statements of a text whose every line ends in a line feed."""
    try:
        return _parser().parse(text)  # type: ignore[return-value]
    except (UnexpectedToken, UnexpectedCharacters) as error:
        raise _diagnosis(text, error) from None


def spelling(token: Token) -> str:
    """The name that a word or a quoted text stands for."""
    if token[0] == '"':
        return read_json(token)
    return token[1:-1] if token[0] in "'“‘" else str(token)  # noqa: RUF001


def number(token: Token) -> float:
    return float(token.replace("\N{MINUS SIGN}", "-"))


def read_json(token: Token) -> Any:
    """The JSON value that the token starts with; only a comment may follow."""
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(token)
    except (ValueError, RecursionError) as error:
        raise Mistake(token, f"this is not valid JSON ({getattr(error, 'msg', 'it is too large')})") from None
    if token[end:].partition("#")[0].strip():
        raise Mistake(token, "only a comment may follow this JSON value")
    return value


_EXPECTED = {
    "NAME": "a name",
    "NUMBER": "a number",
    "OPERATOR": "a comparison such as = or <",
    "KIND": "float32, float64, integer or category",
    "ID": "an environment's id",
    "JSON": "a JSON value",
    "LPAR": "(",
    "RPAR": ")",
    "COMMA": "a comma",
    "_EQUALS": "=",
    "_END": "the end of the line",
}


def _diagnosis(text: str, error: UnexpectedToken | UnexpectedCharacters) -> Mistake:
    at = error.pos_in_stream or 0
    found = re.compile(r"[\w.]{1,60}|.|\Z", re.DOTALL).match(text, at)[0]  # type: ignore[index]
    accepted = error.interactive_parser.accepts() - {"QUOTED", "$END"}
    keywords = sorted(name.strip("_") for name in accepted - set(_EXPECTED))
    if at and re.fullmatch(r"\d,\d", text[at - 1 : at + 2]):
        return Mistake(at, DECIMAL_COMMA)
    if found.casefold() == "or":
        return Mistake(at, "there is no OR; write two rules, or a set such as x IN (1, 2)")
    if found in ("\N{REPLACEMENT CHARACTER}", "\0"):
        return Mistake(at, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
    if found in "\"'" and "NAME" in accepted:
        return Mistake(at, "this quotation mark is never closed")
    if "_NEVER" in accepted:
        expected = "IF, ELSE, NEVER or a line of the header"
    else:
        expected = " or ".join([*keywords, *(words for name, words in _EXPECTED.items() if name in accepted)])
    hint = suggestion(found, keywords)
    ending = f"; {hint}" if hint.endswith("?") else ""
    return Mistake(at, f"expected {expected}, but {f'found {found!r}' if found.strip() else 'the line ends'}{ending}")
