"""Read R expressions into a tree, and print them as R's `deparse` does. Nothing is ever run."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from covadjust.errors import FormulaError

MAX_LENGTH = 200_000
MAX_DEPTH = 100


@dataclass(frozen=True)
class Name:
    """A column, or a constant such as `pi`."""

    name: str


@dataclass(frozen=True)
class Literal:
    """A number, a logical, a string, or NA (None). `text` is how R prints it."""

    value: float | bool | str | None
    text: str


@dataclass(frozen=True)
class Call:
    """A function, a sign or a pair of parentheses applied to arguments; `keys` names them, or is ''."""

    function: str
    args: tuple["Node", ...]
    keys: tuple[str, ...]
    package: str = ""


@dataclass(frozen=True)
class Operations:
    """Operands joined from left to right by operators of one rank. Flat, so long sums don't nest."""

    operands: tuple["Node", ...]
    operators: tuple[str, ...]


Node: TypeAlias = Name | Literal | Call | Operations

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:[^\W\d_]|\.)[\w.]*)
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>%[^%\s]*%|\*\*|::|<-|<=|>=|==|!=|&&|\|\||\S))""",
    re.VERBOSE | re.DOTALL,
)
_RANKS = {"~": 1, "|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_RANKS |= dict.fromkeys(["==", "!=", "<", ">", "<=", ">="], 5) | dict.fromkeys(["%in%", "%%", "%/%"], 8)
_PREFIX_RANKS = {"~": 1, "!": 4, "+": 10, "-": 10}
_TIGHT = {":", "^", "/", "%%", "%/%"}
_CONSTANTS = {"TRUE": True, "FALSE": False, "NA": None, "NA_character_": None}
_CONSTANTS_OF_NUMBERS = {"Inf": math.inf, "NaN": math.nan, "NA_real_": math.nan, "NA_integer_": math.nan}
_RESERVED = {"if", "else", "repeat", "while", "function", "for", "next", "break", "in", "NULL", "NA_complex_"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "`": "`"}
_SYNTACTIC = re.compile(r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*")


def number_text(value: float, scientific_penalty: int = 0) -> str:
    """A number as R prints it with 15 significant digits: fixed unless scientific is shorter by over R's `scipen`."""
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    value += 0.0  # R prints -0 as 0
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    digits = sum(character.isdigit() for character in mantissa)
    decimals = max(digits - 1 - int(exponent), 0)
    fixed = f"{value:.{decimals}f}"
    scientific = f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) + scientific_penalty else scientific


def _escape(text: str, mark: str) -> str:
    for plain, escaped in (("\\", "\\\\"), (mark, "\\" + mark), ("\n", "\\n"), ("\t", "\\t"), ("\r", "\\r")):
        text = text.replace(plain, escaped)
    return mark + text + mark


def quote(name: str) -> str:
    """A column's name as it must be written in a formula."""
    special = name in _RESERVED or name in _CONSTANTS or name in _CONSTANTS_OF_NUMBERS
    return name if _SYNTACTIC.fullmatch(name) and not special else _escape(name, "`")


def _unescape(token: str) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[1] not in _ESCAPES:
            raise FormulaError(f"The escape \\{match[1]} in {token} is not supported. Type the character.")
        return _ESCAPES[match[1]]

    return re.sub(r"\\(.)", replace, token[1:-1], flags=re.DOTALL)


def _token(match: re.Match[str]) -> tuple[str, str]:
    """Its kind and its text. R reads ** as ^."""
    kind = str(match.lastgroup)
    return kind, "^" if match[kind] == "**" else match[kind]


class _Parser:
    """Precedence climbing with R's table of operators."""

    def __init__(self, text: str) -> None:
        self.tokens = list(map(_token, _TOKEN.finditer(text.strip())))
        self.tokens += [("end", "")] * 2
        self.position = 0

    def peek(self, ahead: int = 0) -> str:
        kind, text = self.tokens[self.position + ahead]
        return text if kind == "operator" else ""

    def unexpected(self) -> FormulaError:
        kind, text = self.tokens[self.position]
        before = " ".join(token for _, token in self.tokens[max(self.position - 4, 0) : self.position])
        if kind == "end":
            return FormulaError(f"The formula ends too soon after '{before}'. Check its parentheses and signs.")
        hints = {"&&": "Use & instead.", "||": "Use | instead.", "=": "Use == to compare."}
        hints |= {"$": "Name the column alone, and pass its table as data.", "[": "Subset the data first."}
        hint = hints.get(text, "Put `backticks` around a name that has spaces or symbols.")
        return FormulaError(f"Unexpected or unsupported '{text}' after '{before}' in the formula. {hint}")

    def expect(self, operator: str) -> None:
        if self.peek() != operator:
            raise self.unexpected()
        self.position += 1

    def expression(self, lowest: int, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise FormulaError(f"The formula nests more than {MAX_DEPTH} deep. Compute a column first.")
        node = self.operand(depth)
        while (rank := _RANKS.get(self.peek(), 0)) >= lowest:
            operands, operators = [node], list[str]()
            while _RANKS.get(self.peek()) == rank:
                if operators and rank in (1, 5):  # R does not chain comparisons either
                    raise self.unexpected()
                operators.append(self.peek())
                self.position += 1
                operands.append(self.expression(10 if rank == 11 else rank + 1, depth + 1))
            node = Operations(tuple(operands), tuple(operators))
            depth += 1
        return node

    def operand(self, depth: int) -> Node:
        kind, text = self.tokens[self.position]
        if kind == "end" or (kind == "operator" and text != "(" and text not in _PREFIX_RANKS):
            raise self.unexpected()
        if kind == "name" and text in _RESERVED:
            raise FormulaError(f"'{text}' is not supported in a formula. For a column, write `{text}`.")
        self.position += 1
        if kind == "number":
            value = float(text.rstrip("L"))
            return Literal(value, f"{value:.0f}" if text[-1] == "L" else number_text(value))
        if kind == "string":
            return Literal(_unescape(text), _escape(_unescape(text), '"'))
        if kind == "quoted":
            return Name(_unescape(text))
        if kind == "operator":
            inner = self.expression(_PREFIX_RANKS.get(text, 1) + 1, depth + 1)
            if text == "(":
                self.expect(")")
            return Call(text, (inner,), ("",))
        if text in _CONSTANTS or text in _CONSTANTS_OF_NUMBERS:
            printed = "NA" if text.startswith("NA_") else text
            return Literal(_CONSTANTS.get(text, _CONSTANTS_OF_NUMBERS.get(text)), printed)
        package = ""
        if self.peek() == "::" and self.tokens[self.position + 1][0] == "name":
            package, text = text, self.tokens[self.position + 1][1]
            self.position += 2
        return self.call(text, package, depth) if package or self.peek() == "(" else Name(text)

    def call(self, function: str, package: str, depth: int) -> Call:
        self.expect("(")
        args: list[Node] = []
        keys = []
        while self.peek() != ")":
            if args:
                self.expect(",")
            named = self.tokens[self.position][0] == "name" and self.peek(1) == "="
            keys.append(self.tokens[self.position][1] if named else "")
            self.position += 2 * named
            args.append(self.expression(1, depth + 2))
        self.position += 1
        return Call(function, tuple(args), tuple(keys), package)


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    """The tree of one R expression or formula."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"The formula is over {MAX_LENGTH:,} characters long. Use '.' or pass arrays.")
    parser = _Parser(text)
    node = parser.expression(1, 0)
    if parser.tokens[parser.position][0] != "end":
        raise parser.unexpected()
    return node


def deparse(node: Node) -> str:
    """The text that R would use to name a variable."""
    if isinstance(node, Name):
        return quote(node.name)
    if isinstance(node, Literal):
        return node.text
    if isinstance(node, Operations):
        parts = [deparse(node.operands[0])]
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            parts += [operator if operator in _TIGHT else f" {operator} ", deparse(operand)]
        return "".join(parts)
    if node.function in _PREFIX_RANKS:
        return node.function + deparse(node.args[0])
    pairs = zip(node.keys, node.args, strict=True)
    inside = ", ".join(f"{key} = {deparse(arg)}" if key else deparse(arg) for key, arg in pairs)
    prefix = f"{node.package}::" if node.package else ""
    return f"({inside})" if node.function == "(" else f"{prefix}{node.function}({inside})"


def names_in(node: Node) -> Iterator[str]:
    """Every name that an expression reads, in order."""
    if isinstance(node, Name):
        yield node.name
    elif not isinstance(node, Literal):
        for child in _data_arguments(node) if isinstance(node, Call) else node.operands:
            yield from names_in(child)


def _data_arguments(call: Call) -> tuple[Node, ...]:
    """In C(arm, treatment), only the first argument is a column."""
    if call.function != "C":
        return call.args
    named = [arg for key, arg in zip(call.keys, call.args, strict=True) if key == "object"]
    unnamed = [arg for key, arg in zip(call.keys, call.args, strict=True) if not key]
    return tuple((named + unnamed)[:1])
