"""The algebra of model terms, as in R's `terms.formula`."""

from dataclasses import dataclass
from functools import lru_cache

from covadjust.errors import FormulaError
from covadjust.formula.syntax import Call, Literal, Name, Node, Operations, deparse, names_in, parse

MAX_TERMS = 5_000
_MAX_PRODUCTS = 2_000_000
_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}


@dataclass(frozen=True)
class Terms:
    """A formula with its operators expanded. Variables are named by their deparsed text."""

    text: str
    response: str | None
    variables: dict[str, Node]  # in order of first appearance, including those of removed terms
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[str, ...]
    intercept: bool


class _Expander:
    """A term is a bit mask over the variables, and a set of terms is an ordered list of masks."""

    def __init__(self, dot: list[str]) -> None:
        self.dot = dot
        self.variables: dict[str, Node] = {}
        self.bits: dict[str, int] = {}
        self.intercept = True
        self.products = 0

    def variable(self, node: Node) -> int:
        label = deparse(node)
        self.variables.setdefault(label, node)
        return self.bits.setdefault(label, 1 << len(self.bits))

    def unique(self, terms: list[int]) -> list[int]:
        terms = list(dict.fromkeys(terms))
        if len(terms) > MAX_TERMS:
            raise FormulaError(f"The formula has over {MAX_TERMS:,} terms. Ask for fewer interactions.")
        return terms

    def cross(self, left: list[int], right: list[int]) -> list[int]:
        self.products += len(left) * len(right)
        if self.products > _MAX_PRODUCTS:
            raise FormulaError("The formula crosses too many terms. Ask for fewer interactions.")
        return self.unique([a | b for a in left for b in right])

    def power(self, base: list[int], exponent: Node) -> list[int]:
        value = exponent.value if isinstance(exponent, Literal) else None
        if not (isinstance(value, float) and value >= 2 and value.is_integer()):
            raise FormulaError(
                f"'^{deparse(exponent)}' crosses terms, so it needs a whole number from 2. "
                "For a power of a number, write I(x^0.5)."
            )
        result = base
        for _ in range(min(int(value) - 1, len(base) + 1)):
            result = self.cross(base, result)
        return result

    def chain(self, node: Operations, adding: bool) -> list[int]:
        left = self.expand(node.operands[0], adding)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator == "^":
                left = self.power(left, operand)
                continue
            right = self.expand(operand, adding != (operator == "-"))
            if operator == "+":
                left = left + right
                left = self.unique(left) if len(left) > 2 * MAX_TERMS else left
            elif operator == "-":
                removed = set(right)
                left = [term for term in left if term not in removed]
            elif operator == ":":
                left = self.cross(left, right)
            elif not left:  # R drops the whole product, as in 1 * x
                continue
            elif operator == "*":
                left = self.unique(left + right + self.cross(left, right))
            elif operator == "/":
                left = self.unique(left + self.cross([_union(left)], right))
            else:
                left = self.cross(left, [_union(right)])
        return self.unique(left)

    def expand(self, node: Node, adding: bool) -> list[int]:
        if isinstance(node, Literal):
            if node.value not in (0, 1):
                raise FormulaError(f"{node.text} is not a term. Put arithmetic inside I(), as in I(2 * x).")
            self.intercept = (node.value == 1) == adding
            return []
        if node == Name("."):
            return self.unique([self.variable(Name(name)) for name in self.dot])
        if isinstance(node, Operations):
            if node.operators[0] == "|":
                raise FormulaError(
                    f"'{deparse(node)}': random effects are not supported. For a logical 'or', use I(a | b)."
                )
            if _OPERATORS.issuperset(node.operators):
                return self.chain(node, adding)
        if isinstance(node, Call) and node.function in ("(", "+", "-"):
            inner = self.expand(node.args[0], adding != (node.function == "-"))
            return [] if node.function == "-" else inner
        return [self.variable(node)]


def _union(terms: list[int]) -> int:
    mask = 0
    for term in terms:
        mask |= term
    return mask


def _members(mask: int, labels: list[str]) -> tuple[str, ...]:
    members = []
    while mask:
        members.append(labels[(mask & -mask).bit_length() - 1])
        mask &= mask - 1
    return tuple(members)


@lru_cache(maxsize=256)
def expand(formula: str, columns: tuple[str, ...]) -> Terms:
    """The terms of `formula`, where '.' stands for the `columns` that the response does not use."""
    tree = parse(formula)
    left: Node | None = None
    if isinstance(tree, Operations) and tree.operators == ("~",):
        left, right = tree.operands
    elif isinstance(tree, Call) and tree.function == "~":
        right = tree.args[0]
    else:
        raise FormulaError(f"A formula has the form 'outcome ~ x + z'; '{formula[:60]}' has no '~'.")
    used = set(names_in(left)) if left else set()
    expander = _Expander([name for name in columns if name not in used])
    response = expander.variable(left) if left else 0
    masks = expander.expand(right, True)
    labels = list(expander.bits)
    if response in masks:
        raise FormulaError(f"'{labels[0]}' is on both sides of the formula. Remove it from the right.")
    offsets = [
        label for label, node in expander.variables.items() if isinstance(node, Call) and node.function == "offset"
    ]
    offset_mask = _union([expander.bits[label] for label in offsets])
    if any(mask & offset_mask and mask.bit_count() > 1 for mask in masks):
        raise FormulaError("offset() cannot be part of an interaction. Add it as a term of its own.")
    if offset_mask & ~_union(masks):
        raise FormulaError("R adds an offset even after a minus sign. Write + offset(-x), or leave it out.")
    masks = sorted((mask for mask in masks if not mask & offset_mask), key=int.bit_count)
    return Terms(
        text=deparse(tree),
        response=labels[0] if left else None,
        variables=expander.variables,
        terms=tuple(_members(mask, labels) for mask in masks),
        offsets=tuple(offsets),
        intercept=expander.intercept,
    )
