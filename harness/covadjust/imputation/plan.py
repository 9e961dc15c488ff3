"""Which columns are imputed, and what predicts each."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, listing, warn
from covadjust.formula.syntax import Call, Name, Node, names_in, quote
from covadjust.formula.table import Table
from covadjust.formula.terms import Terms
from covadjust.formula.values import Factor, Logical, Matrix, Value, as_factor, is_missing, numbers, ranges, take
from covadjust.imputation.predictors import Predictors
from covadjust.models.softmax import MOST_COEFFICIENTS, MOST_LEVELS

MOST_PREDICTORS = 1_000
_PER_COEFFICIENT = 3  # informative rows, without which a model is given no interactions and no groups of its own
# Of clusters, strata or a complete column's levels, which get an indicator each.
_MOST_GROUPS, _ROWS_PER_GROUP = 200, 10
_AS_CATEGORIES = ("factor", "as.factor", "ordered", "as.ordered", "as.character")


@dataclass(frozen=True, eq=False)
class IncompleteColumn:
    """An incomplete column, and its model."""

    name: str
    observed: Ints
    missing: Ints
    codes: Ints | None  # of a category, with 0 for its commonest level; None for a number
    examples: Ints  # of a category: an observed row of each level
    columns: Ints  # rows of the matrix of predictors
    products: list[Ints]  # the same for interactions, each (factors, columns)
    is_by_group: bool

    @property
    def width(self) -> int:
        """The predictors of its model, with the intercept."""
        return len(self.columns) + sum(factors.shape[1] for factors in self.products)

    @property
    def method(self) -> str:
        """In words."""
        if self.codes is None:
            return "predictive mean matching"
        return "logistic" if len(self.examples) == 2 else "multinomial"


@dataclass(eq=False)
class Plan:
    """Built up in steps: columns, then the analysis and the design, then `finish`."""

    table: Table
    by: str | None = None  # a column whose levels get models of their own
    values: dict[str, Value] = field(default_factory=dict)  # of the columns in the models; a category is a factor
    outcomes: list[str] = field(default_factory=list)  # labels of predictors
    interactions: list[tuple[str, ...]] = field(default_factory=list)
    targets: list[IncompleteColumn] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.predictors = Predictors(self.table)

    def add_columns(self, names: Iterable[str], analysis: Terms | None) -> None:
        """Numbers are categories if they have two values, or if the analysis takes them as a factor."""
        nodes = analysis.variables.values() if analysis else ()
        categories = {_category_column(node) for node in nodes} | {self.by}
        unusable = []
        for name in names:
            value = _as_modelled(name, self.table[name], name in categories)
            if value is None:
                unusable.append(name)
                continue
            self.values[name] = value
            self.predictors.add(quote(name), value, Name(name), frozenset([name]))
        if unusable:
            note = f"Neither imputed nor used, as they are empty or have too many levels: {listing(unusable)}."
            in_analysis = {name for node in nodes for name in names_in(node)}
            self.notes.append(warn(note) if in_analysis.intersection(unusable) else note)

    def add_analysis(self, analysis: Terms) -> None:
        """Its derived terms and interactions. They follow the imputed values, and never predict their own columns."""
        own_labels = {}
        for label, node in analysis.variables.items():
            reads = frozenset(name for name in names_in(node) if name in self.table)
            column = _category_column(node)
            own_labels[label] = label if column is None else quote(column)
            if own_labels[label] not in self.predictors.by_label and reads <= self.values.keys():
                self.predictors.add(label, self.predictors.evaluate(node, self.table), node, reads)
        known = {label: own for label, own in own_labels.items() if own in self.predictors.by_label}
        if analysis.response in known:
            self.outcomes.append(known[analysis.response])
        for members in analysis.terms:
            if len(members) > 1 and known.keys() >= set(members):
                self.interactions.append(tuple(known[label] for label in members))

    def add_weights(self, weights: Floats) -> None:
        """Sampling may depend on the values that are imputed, so the weights must predict them (Kim et al. 2006)."""
        self.predictors.add("(weights)", weights)
        self.predictors.add("(log weights)", np.log(weights))

    def add_groups(self, codes: Ints) -> bool:
        """An indicator for each cluster or stratum, if they are few and large enough (Reiter et al. 2006)."""
        groups = as_factor(codes.astype(float))
        is_possible = _are_few_and_large(groups)
        if is_possible:
            self.predictors.add("(groups)", groups)
        return is_possible

    def add_cluster_means(self, clusters: Ints) -> None:
        """For many small clusters: each incomplete column's mean in the cluster's other observed rows.

        It is shrunk toward the overall mean by one further row. Without it, imputed values would be too unlike their
        neighbours, and clustered errors too small.
        """
        for name, value in self.values.items():
            is_observed = ~is_missing(value)
            if is_observed.all():
                continue
            others = np.bincount(clusters, is_observed)[clusters] - is_observed
            columns = [self.predictors.rows[j] for j in self.predictors.by_label[quote(name)].span]
            means = [(np.bincount(clusters, column)[clusters] - column) / (others + 1) for column in columns]
            self.predictors.add(f"(cluster's {name})", Matrix(np.transpose(means), ("",) * len(means)))

    def _interactions_for(self, name: str) -> list[tuple[str, ...]]:
        """If a and b interact in the outcome's model, then b and the outcome do in that of a (Tilling et al. 2016)."""
        by_label = self.predictors.by_label
        outcomes = [label for label in self.outcomes if name not in by_label[label].reads]
        found = []
        for members in self.interactions:
            others = tuple(label for label in members if name not in by_label[label].reads)
            if len(others) == len(members):
                found.append(members)
            elif others:
                found += [(*others, outcome) for outcome in outcomes]
        return list(dict.fromkeys(found))

    def _products(self, interactions: list[tuple[str, ...]]) -> list[Ints]:
        spans = [[self.predictors.by_label[label].span for label in members] for members in interactions]
        return [np.array(list(product(*members))).T for members in spans if all(members)]

    def _groups_support(self, name: str, observed: Ints, codes: Ints | None, width: int) -> bool:
        """Whether each level of `by` has the rows for a model of its own."""
        if self.by is None or self.by == name:
            return False
        groups = as_factor(self.values[self.by]).codes[observed]
        levels = range(len(as_factor(self.values[self.by]).levels))
        return all(_informative_rows(observed[groups == k], codes) >= _PER_COEFFICIENT * width for k in levels)

    def _target(self, name: str) -> IncompleteColumn:
        value = self.values[name]
        is_absent = is_missing(value)
        observed = np.flatnonzero(~is_absent)
        codes, examples = _ranked_codes(value, observed) if isinstance(value, Factor) else (None, observed[:0])
        usable = [one.span for one in self.predictors.by_label.values() if name not in one.reads]
        columns = np.array([0, *(j for span in usable for j in span)])

        interactions = self._interactions_for(name)
        is_by_group = self._groups_support(name, observed, codes, len(columns))
        if is_by_group:
            interactions = [members for members in interactions if quote(str(self.by)) not in members]
        products = self._products(interactions)
        width = len(columns) + sum(factors.shape[1] for factors in products)
        if _informative_rows(observed, codes) < _PER_COEFFICIENT * width:
            products = []
        return IncompleteColumn(
            name, observed, np.flatnonzero(is_absent), codes, examples, columns, products, is_by_group
        )

    def finish(self) -> None:
        """Lay out a model for each incomplete column."""
        self.targets = [self._target(name) for name, value in self.values.items() if is_missing(value).any()]
        for target in self.targets:
            if target.width > MOST_PREDICTORS or target.width * (len(target.examples) - 1) > MOST_COEFFICIENTS:
                raise InputError(
                    f"The model for '{target.name}' would have {target.width:,} predictors, which is too many. "
                    "Name the columns that matter in columns, or merge levels."
                )
        if thin := [target.name for target in self.targets if len(target.observed) < 2 * target.width]:
            note = (
                f"{listing(thin)}: under two observed rows for each predictor, so the imputed values are mostly noise."
            )
            self.notes.append(warn(f"{note} Name fewer columns in columns."))


def _are_few_and_large(groups: Factor) -> bool:
    return len(groups.levels) <= min(_MOST_GROUPS, len(groups.codes) // _ROWS_PER_GROUP)


def _category_column(node: Node) -> str | None:
    """The column x, if the node is factor(x) or the like."""
    if isinstance(node, Call) and node.function in _AS_CATEGORIES and len(node.args) == 1:
        (argument,) = node.args
        return argument.name if isinstance(argument, Name) else None
    return None


def _as_modelled(name: str, value: Value, is_category: bool) -> Value | None:
    """A factor of the levels in use, or numbers; None for a column that no model can hold."""
    seen = take(value, np.flatnonzero(~is_missing(value)))
    if is_missing(value).all():
        return None
    if not (is_category or isinstance(value, Factor | Logical)):
        low, high, is_binary = ranges(numbers(seen))
        if np.isinf([low, high]).any():
            raise InputError(f"'{name}' has infinite values. Mend them, or set them to missing.")
        if not is_binary:
            return value
    factor = as_factor(value)
    factor = factor.recode(factor.used_levels())
    is_predictor_only = not is_missing(factor).any() and _are_few_and_large(factor)
    return factor if len(factor.levels) <= MOST_LEVELS or is_predictor_only else None


def _ranked_codes(value: Factor, observed: Ints) -> tuple[Ints, Ints]:
    """The codes with the commonest level first, which makes the best reference; and an observed row of each."""
    order = np.argsort(-np.bincount(value.codes[observed]), kind="stable")
    codes = np.argsort(order)[value.codes]
    return codes, observed[np.unique(codes[observed], return_index=True)[1]]


def _informative_rows(rows: Ints, codes: Ints | None) -> int:
    """All rows of a number, and of a category those outside its commonest level there."""
    return len(rows) if codes is None else len(rows) - int(np.bincount(codes[rows]).max(initial=0))
