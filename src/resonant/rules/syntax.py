"""From rule text to statements made of tokens, and errors that point into the text."""

import json
import re
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, UnexpectedToken

from resonant.messages import suggestion
from resonant.rules.printer import printable

DECIMAL_COMMA = "this looks like a decimal comma; write a point (0.5), or a space after a comma between two values"


_TOKEN = re.compile(
    r"""[^\S\n]*(?:\#[^\n]*)?(?:
    (?P<NUMBER>[-+\u2212]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+\u2212]?[0-9]+)?|(?a:inf))(?![\w.]))
    |(?P<VALUE>[^\W\d][\w\u0300-\u036f.:/-]*|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*'|\u201c[^\u201d\n]*\u201d|\u2018[^\u2019\n]*\u2019)
    |(?P<OPERATOR>[<>=!]=|<>|[<>=≤≥≠])
    |(?P<_OPEN>\()|(?P<_CLOSE>\))|(?P<_COMMA>,)
    |(?P<continuation>\n(?=[^\S\n]*(?:and|then)\b))
    |(?P<_END>\n)
    |(?P<JSON>[{\[][^\n]*)
    |(?P<unknown>[\w.]+|.))""",
    re.VERBOSE | re.IGNORECASE,
)
_KEYWORDS = {
    **{word: f"_{word.upper()}" for word in ("if", "then", "else", "never", "and", "in", "to", "q", "format", "task")},
    **{word: word.upper() for word in ("not", "input", "output", "feature", "action")},
    **dict.fromkeys(("float32", "float64", "integer", "category"), "KIND"),
    "=": "_EQUALS",
}


class Token(str):
    """A piece of the text, with its terminal in the grammar and its offset."""

    __slots__ = ("is_number", "start_pos", "type")
    is_number: bool
    start_pos: int
    type: str


class Mistake(Exception):
    """Something is wrong at this offset into the text, or at this token."""

    def __init__(self, where: Token | int, message: str) -> None:
        super().__init__(message)
        self.offset = where if isinstance(where, int) else where.start_pos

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
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_Plain())


def statements(text: str) -> list[Statement]:
    """The statements of a text whose every line ends in a line feed."""
    # Lark's own lexer would take twice as long as all the rest, so the parser is fed from one regular expression.
    parser = _parser().parse_interactive()
    feed = parser.parser_state.feed_token
    for match in _TOKEN.finditer(text):
        if (kind := match.lastgroup or "") == "continuation":
            continue
        token = Token(match[kind])
        token.start_pos, token.is_number = match.start(kind), kind == "NUMBER"
        keyword = _KEYWORDS.get(token.lower())
        token.type = keyword if keyword and keyword in parser.choices() else "VALUE" if token.is_number else kind
        try:
            feed(token)  # type: ignore[arg-type]
        except UnexpectedToken:
            raise _diagnosis(text, token, parser.accepts()) from None
    return parser.feed_eof()


def spelling(token: Token) -> str:
    """The name that a word or a quoted text stands for."""
    if token[0] == '"':
        return read_json(token)
    return token[1:-1] if token[0] in "'“‘" else str(token)  # noqa: RUF001


def number(token: Token) -> float:
    if not token.is_number:
        raise Mistake(token, f"expected a number, but found {token[:60]}")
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
    "VALUE": "a name or a number",
    "OPERATOR": "a comparison such as = or <",
    "KIND": "float32, float64, integer or category",
    "JSON": "a JSON value",
    "_OPEN": "(",
    "_CLOSE": ")",
    "_COMMA": "a comma",
    "_EQUALS": "=",
    "_END": "the end of the line",
}


def _diagnosis(text: str, token: Token, accepted: set[str]) -> Mistake:
    at, found, accepted = token.start_pos, token[:60], accepted - {"$END"}
    keywords = sorted(name.strip("_") for name in accepted - set(_EXPECTED))
    if at and re.fullmatch(r"\d,\d", text[at - 1 : at + 2]):
        return Mistake(at, DECIMAL_COMMA)
    if found.casefold() == "or":
        return Mistake(at, "there is no OR; write two rules, or a set such as x IN (1, 2)")
    if found in ("\N{REPLACEMENT CHARACTER}", "\0"):
        return Mistake(at, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
    if found in "\"'" and "VALUE" in accepted:
        return Mistake(at, "this quotation mark is never closed")
    if "_NEVER" in accepted:
        expected = "IF, ELSE, NEVER or a line of the header"
    else:
        expected = " or ".join([*keywords, *(words for name, words in _EXPECTED.items() if name in accepted)])
    hint = suggestion(found, keywords)
    ending = f"; {hint}" if hint.endswith("?") else ""
    return Mistake(at, f"expected {expected}, but {f'found {found!r}' if found.strip() else 'the line ends'}{ending}")
