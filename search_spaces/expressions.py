"""The expressions of `derived` and `require`: a small part of Python's syntax, evaluated by simpleeval."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from simpleeval import SimpleEval

from sweep.search_spaces import operations
from sweep.search_spaces.operations import FUNCTIONS, OPERATORS, ExpressionError
from sweep.search_spaces.problems import did_you_mean, listed
from sweep.search_spaces.scalars import resolve

MAX_CHARACTERS = 1_000
MAX_PARTS = 100

_WORD = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')
    | `(?P<quoted>[^`]+)`
    | (?P<number>\.?[0-9](?:[eE][-+][0-9]|[\w.])*)
    | (?P<name>[^\W\d]\w*(?:\.\w+)*)(?P<call>\s*\()?""",
    re.VERBOSE,
)
_KEYWORDS = ("and", "or", "not", "in", "if", "else")
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_PARTS = (ast.Name, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.List, ast.Subscript)
_ALLOWED = (*_PARTS, *OPERATORS, ast.And, ast.Or, ast.Load)
_COMMA_IN_A_NUMBER = re.compile(r"[0-9]+,0[0-9]+")  # min(n, 10,000) would be 0
_WITHOUT_COMMAS = "Write 0.5 for a half, and 10000 or 10_000 for ten thousand."
_CURES = {
    r"&": "Write and.",
    r"\|": "Write or.",
    r"\^": "Write ** for a power.",
    r"!(?!=)": "Write not.",
    r"\bis\b": "Write == or !=.",
    r"[≤≥≠×−÷]|=[<>]": "Write <=, >=, !=, *, - and /.",
    r"(?<![<>=!])=(?!=)": "Write == to compare.",
    r"[${]": "Write names without $ or braces.",
    r"^[^(\[]*,": _WITHOUT_COMMAS,
}


class Absent(Exception):
    """The expression needs a name that this configuration lacks."""


@dataclass(frozen=True)
class Expression:
    text: str
    names: tuple[str, ...]  # those that it reads
    tree: ast.expr = field(compare=False, repr=False)

    def value(self, lookup: Callable[[str], Any]) -> Any:
        """Returns the result as plain data. `lookup` gives a name's value, or raises `Absent`.

        Raises `Absent` if the result depends on such a name, and `ExpressionError` if it can't be worked out.
        """
        token = _LOOKUP.set(lookup)
        try:
            return operations.plain(_evaluate(self.tree))
        finally:
            _LOOKUP.reset(token)


def parse_expression(text: str) -> Expression:
    """Raises `ExpressionError`, and says why, unless `text` is a small expression of the allowed parts."""
    if len(text) > MAX_CHARACTERS:
        raise ExpressionError(f"is longer than {MAX_CHARACTERS:,} characters, the limit. Derive its parts one by one.")
    if typed := _COMMA_IN_A_NUMBER.search(_WORD.sub(lambda match: match["number"] or "w", text)):
        raise ExpressionError(f"has {typed[0]}, which would be read as two numbers. {_WITHOUT_COMMAS}")
    words: dict[str, ast.expr] = {}

    def stand_in(match: re.Match[str]) -> str:
        if match["name"] in _KEYWORDS or (match["call"] and match["name"] in FUNCTIONS):
            return match[0]
        words[name := f"w{len(words)}"] = _word(match)
        return f" {name} "

    # Python's parser sees only stand-ins, so that `lambda` can be a name and 1e5 is read as elsewhere in the file.
    source = " ".join(_WORD.sub(stand_in, text).split())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _not_understood(text) from None
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Compare):  # x in (1, 2) is x in [1, 2]
            node.comparators = [ast.List(c.elts, c.ctx) if isinstance(c, ast.Tuple) else c for c in node.comparators]
    if "#" in source or not all(_is_allowed(node, words) for node in ast.walk(tree)):
        raise _not_understood(text)
    if sum(isinstance(node, _PARTS) for node in ast.walk(tree)) > MAX_PARTS:
        raise ExpressionError(f"has more than {MAX_PARTS} parts, the limit. Derive its parts one by one.")
    names = dict.fromkeys(word.id for word in words.values() if isinstance(word, ast.Name))
    return Expression(text, tuple(names), _WithWords(words).visit(tree))


def as_name(name: str) -> str:
    """Returns a hyperparameter's name as an expression must spell it."""
    found = _WORD.fullmatch(name)
    return name if found and found["name"] == name and name not in (*_KEYWORDS, *_CONSTANTS) else f"`{name}`"


def _word(match: re.Match[str]) -> ast.expr:
    if match["call"]:
        cure = did_you_mean(match["name"], FUNCTIONS) or f" The functions are {listed(FUNCTIONS, 'and')}."
        raise ExpressionError(f"calls {match['name']}, and there is no such function.{cure}")
    if match["text"]:
        return ast.Constant(match["text"][1:-1])
    if match["number"]:
        if isinstance(number := resolve(match["number"]), str):
            raise ExpressionError(f"has {number}, which is not a number. Write numbers as 0.5, 12_000 or 1e5.")
        return ast.Constant(operations.exact(number))
    if match["name"] in _CONSTANTS:
        return ast.Constant(_CONSTANTS[match["name"]])
    return ast.Name(match["quoted"] or match["name"])


def _is_allowed(node: ast.AST, words: Mapping[str, ast.expr]) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in FUNCTIONS
    if isinstance(node, ast.Name):
        return node.id in words or node.id in FUNCTIONS
    return isinstance(node, _ALLOWED)


def _not_understood(text: str) -> ExpressionError:
    if text.count("(") != text.count(")") or text.count("[") != text.count("]"):
        return ExpressionError("has an unmatched bracket. If YAML has split it at a comma, put it in quotes.")
    allowed = f"It may hold arithmetic, comparisons, and, or, not, {listed(FUNCTIONS, 'and')}."
    cure = next((cure for pattern, cure in _CURES.items() if re.search(pattern, text)), allowed)
    return ExpressionError(f"is not an expression that a sweep file allows. {cure}")


@dataclass
class _WithWords(ast.NodeTransformer):
    words: Mapping[str, ast.expr]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.words.get(node.id, node)


def _evaluate(node: ast.expr) -> Any:
    return _EVALUATOR.eval("", previously_parsed=node)


def _and_or(node: ast.BoolOp) -> Any:
    """Evaluates `and` or `or`. If one side decides the result, an absent name on the other side is no error."""
    absent = None
    for operand in node.values:
        try:
            value = _evaluate(operand)
        except Absent as error:
            absent = error
            continue
        if bool(value) == isinstance(node.op, ast.Or):
            return value
    if absent:
        raise absent
    return value


_LOOKUP: ContextVar[Callable[[str], Any]] = ContextVar("lookup")
# simpleeval's own operators allow 4000000 ** 4000000, which takes minutes, so it gets ours.
_EVALUATOR = SimpleEval(operators=OPERATORS, functions=FUNCTIONS, names={})
_EVALUATOR.nodes |= {
    ast.Name: lambda node: operations.exact(_LOOKUP.get()(node.id)),
    ast.BoolOp: _and_or,
    ast.List: lambda node: operations.short_list([_evaluate(item) for item in node.elts]),
    ast.Subscript: lambda node: operations.item(_evaluate(node.value), _evaluate(node.slice)),
}
