"""From rule text to statements made of tokens, and errors that point into the text."""

import json
import re
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from lark import Lark, UnexpectedInput
from lark import Token as Token

from resonant.messages import suggestion
from resonant.rules.printer import printable

DECIMAL_COMMA = "this looks like a decimal comma; write a point (0.5), or a space after a comma between two values"

_HEADER_LINE = re.compile(r"(?im)^[^\S\n]*+(?:format|task|feature|action|input|output|description)\b.*")
_JOINED_WORD = re.compile(r"(?<![\w\u0300-\u036f.:])[^\W\d][\w\u0300-\u036f.:]*+[/-][\w\u0300-\u036f.:/-]*+")
_HIDE, _SHOW = str.maketrans("-/", "\ue000\ue001"), str.maketrans("\ue000\ue001", "-/")
_NEXT_WORD = re.compile(r"[\w.]+|.", re.DOTALL)


class Mistake(Exception):
    """Something is wrong at this offset into the text, or at the first token of this piece of a statement."""

    def __init__(self, where: Any, message: str) -> None:
        super().__init__(message)
        self.offset = where if isinstance(where, int) else first_token(where).start_pos or 0

    def located(self, text: str, origin: str) -> ValueError:
        line, column = text.count("\n", 0, self.offset) + 1, self.offset - text.rfind("\n", 0, self.offset)
        return ValueError(printable(f"{origin and origin + ', '}line {line}, column {column}: {self}"))


class Node(NamedTuple):
    kind: str  # the name of a rule of the grammar
    parts: list[Any]


class _Plain:
    """Lists and nodes in place of Lark's trees, built while parsing."""

    lines = header = barred = members = member = bounds = values = value = list

    def __getattr__(self, kind: str) -> Any:
        if not kind.islower() or kind.startswith("_"):  # Lark also asks about terminals and its own rules
            raise AttributeError(kind)
        return partial(
            Node, {"settings": "conditions", "setting": "comparison", "choice": "membership"}.get(kind, kind)
        )


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["header", "lines"], transformer=_Plain())


def header_of(text: str) -> list[Node]:
    """The header's statements, wherever they stand, in a text whose every line ends in a line feed."""
    pieces, end = [], 0
    for line in _HEADER_LINE.finditer(text):
        pieces += [" " * (line.start() - end), line[0], "\n"]  # blanks keep each token's offset
        end = line.end() + 1
    return _statements("".join(pieces), "header") if pieces else []


def lines_of(text: str, names: Iterable[str]) -> list[Node]:
    """The other statements. Among `names`, one such as ``wheel-speed`` is read whole, and not as a difference."""
    text = _HEADER_LINE.sub(lambda line: "#" * len(line[0]), text)
    if joined := {name.casefold() for name in names if "-" in name or "/" in name}:
        text = _JOINED_WORD.sub(
            lambda word: word[0].translate(_HIDE) if word[0].casefold() in joined else word[0], text
        )
    return _statements(text, "lines")


def _statements(text: str, start: str) -> list[Node]:
    try:
        return _parser().parse(text, start)  # type: ignore[return-value]
    except UnexpectedInput as error:
        raise _diagnosis(text, error.pos_in_stream or 0, error.interactive_parser.accepts()) from None


def first_token(piece: Any) -> Token:
    while not isinstance(piece, Token):
        piece = piece.parts[0] if isinstance(piece, Node) else piece[0]
    return piece


def is_number(piece: Any) -> bool:
    return isinstance(piece, Token) and piece.type == "NUMBER"


def spelling(token: Token) -> str:
    """The name that a word or a quoted text stands for."""
    if token[0] == '"':
        return read_json(token).translate(_SHOW)
    return (token[1:-1] if token[0] in "'“‘" else str(token)).translate(_SHOW)  # noqa: RUF001


def number(token: Token) -> float:
    if token.type != "NUMBER":
        raise Mistake(token, f"expected a number, but found {token[:60]}")
    sign, _, digits = token.replace("\N{MINUS SIGN}", "-").rpartition("~")
    return (-float(digits) if sign == "-" else float(digits)) + 0.0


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
    **dict.fromkeys(("NAME", "WORD"), "a name or a number"),
    "OPERATOR": "a comparison such as = or <",
    "KIND": "float32, float64, integer or category",
    "JSON": "a JSON value",
    "_CLOSE": ")",
    "_COMMA": "a comma",
    "_END": "the end of the line",
}
_NO_POWERS = "there are no powers; write x * x, or SQRT(x)"
_UNSAID = {"$END", "NUMBER", "FUNCTION", "SIGN", "ARITHMETIC", "_WORTH", "_OPEN"}
_HABITS = [  # from other notations: what stands before the place where reading stopped, what stands at it, and the fix
    (r"\d", r",\d", DECIMAL_COMMA),
    ("", r"or\b|\|\|", "there is no OR; write two rules, or a set such as x IN (1, 2)"),
    ("", "&", "join conditions with AND"),
    (r"\b(if|and) +not *", "", "NOT stands only in NOT IN; turn the comparison round, as in x <= 1 or x != 1"),
    (r"\belse +if *", "", "write IF alone; a rule has its turn only where none above it has decided"),
    ("", r"elsif\b|elif\b|elseif\b", "write IF; a rule has its turn only where none above it has decided"),
    (r"\S +", r"else\b", "ELSE starts a line of its own"),
    (r"(\A|\n) *", r"\w+ *=", "to set an action, start the line with ELSE; to name a value, with LET"),
    ("=", "[<>]", "write <= or >=, with the = last"),
    ("", r"\^", _NO_POWERS),
    (r"\*", r"\*", _NO_POWERS),
    ("", "~", "~ can only stand before a number, as in ~0.5"),
]


def _diagnosis(text: str, at: int, accepted: set[str]) -> Mistake:
    found = "".join(_NEXT_WORD.findall(text[at : at + 60])[:1]).translate(_SHOW)
    keywords = sorted(name.strip("_") for name in accepted - _UNSAID - set(_EXPECTED))
    for before, after, message in _HABITS:
        if re.search(rf"(?i){before}\Z", text[max(at - 60, 0) : at]) and re.match(f"(?i){after}", text[at : at + 60]):
            return Mistake(at, message)
    if found in ("\N{REPLACEMENT CHARACTER}", "\0"):
        return Mistake(at, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
    if found in "\"'" and "NUMBER" in accepted:
        return Mistake(at, "this quotation mark is never closed")
    if "_NEVER" in accepted:
        expected = "IF, ELSE, NEVER, LET or a line of the header"
    else:
        expected = " or ".join([*keywords, *(words for name, words in _EXPECTED.items() if name in accepted)]) or "("
    hint = suggestion(found, keywords)
    ending = f"; {hint}" if hint.endswith("?") else ""
    return Mistake(at, f"expected {expected}, but {f'found {found!r}' if found.strip() else 'the line ends'}{ending}")
