"""What a golden file may hold of each value. Only kinds that are known to be safe are stored as they are."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.ports.adapters.from_r import COUNTS
from covadjust.ports.columns import Column, aggregate, as_table, index_columns, labels_of, value_columns
from covadjust.ports.diagnosis.cells import decimals_of
from covadjust.ports.diagnosis.tables import is_among
from covadjust.ports.names import column_key
from covadjust.ports.pairing.numbers import derived_numbers, numbers_in, without_numbers
from covadjust.ports.record.wording import MOST_LEVELS, Vocabulary, are_groups
from covadjust.ports.records import (
    NOT_STORED,
    RESULTS,
    BootstrapRecord,
    Capture,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Reference,
    Several,
    Skipped,
    Variables,
    errors_total,
    parts_of,
)
from covadjust.ports.signatures import BY_POSITION

FEWEST_ROWS = 20  # of a model or of aggregates. From fewer, the rows could be worked out
FEWEST_APART = 5  # rows that differ from a column's commonest value
_FEWEST_SPARE_ROWS = 10  # beyond a model's coefficients
_FEWEST_FITS = 5  # small ones, whose sums may be stored
_OFTEN = 0.2  # the share of a bootstrap's replicates that equal values of one column by more than chance
_MOST_RESULT_ROWS = 100  # of a labelled table that is stored whole
_MOST_UNLABELLED = 4  # numbers that are stored with nothing to say what they are, such as an estimate and its limits


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _singles_out(values: Floats) -> bool:
    """Whether a column is one value but for a few rows."""
    known = values[~np.isnan(values)]
    apart = len(known) - np.unique(known, return_counts=True)[1].max(initial=0)
    return 0 < apart < FEWEST_APART or 0 < len(known) < FEWEST_APART


def _is_part_of(values: Floats, whole: Floats) -> bool:
    """Whether `whole` has each of some varying values, at least as often."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    whole = np.sort(whole)
    in_whole = np.searchsorted(whole, distinct, "right") - np.searchsorted(whole, distinct, "left")
    return len(distinct) > 1 and bool(np.all(counts <= in_whole))


def _numbers_subjects(names: list[str]) -> bool:
    """Whether so many names differ only in a last number that they may be subjects', as in factor(id)17."""
    stems = Counter(re.sub(r"\d+$", "", name) for name in names)
    return max(stems.values(), default=0) > MOST_LEVELS


class Redactor:
    """Knows the subjects' data: the tables that were read, the models' rows, and all long vectors and tables."""

    def __init__(self, variables: Variables, tables: list[pd.DataFrame], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        results = [
            part for capture in variables.captured("result") for value in capture.values for part in parts_of(value)
        ]
        sources = list(tables)
        for value in [*_leaves(dict(variables)), *results]:
            if isinstance(value, FitRecord) and value.rows is not None:
                sources.append(pd.DataFrame(np.column_stack([value.rows.x, value.rows.y, value.rows.w])))
            elif isinstance(value, pd.DataFrame | pd.Series | np.ndarray) and len(value) > _MOST_RESULT_ROWS:
                sources.append(as_table(value))
        self.sources = sources
        self.sizes = {len(source) for source in sources}
        self.groups: list[Floats] = []  # the distinct values of each column that has few
        self.personal: list[Floats] = []  # and of each of the others
        for source in sources:
            for column in value_columns(source):
                distinct = np.unique(column.values[np.isfinite(column.values)])
                if column.labels is None and distinct.size:
                    is_group = len(distinct) <= min(MOST_LEVELS, len(source) / FEWEST_APART) / 2
                    is_group = is_group and are_groups(len(distinct), len(source))
                    (self.groups if is_group else self.personal).append(distinct)
        everything = np.concatenate([np.empty(0), *self.personal])
        self.distinctive = np.unique(everything[(everything != np.round(everything)) | (np.abs(everything) >= 1000)])
        fits = [result for result in results if isinstance(result, FitRecord)]
        self.withheld = [fit.coef[np.isfinite(fit.coef)] for fit in fits if not self._is_of_many(fit)]
        safe_numbers = [derived_numbers(result) for result in results if self._is_safe(result)]
        self.of_fits = np.sort(np.concatenate([np.empty(0), *safe_numbers]))

    def _is_safe(self, result: Any) -> bool:
        """Whether a fit's or test's numbers speak of many subjects."""
        if isinstance(result, CurveRecord):
            return result.subjects >= FEWEST_ROWS and len(result.steps) >= FEWEST_APART  # type: ignore[arg-type]
        if isinstance(result, BootstrapRecord):
            has_raw = self._is_raw(result.estimates) or any(map(self._is_often_raw, result.draws.T))
            return len(result.estimates) <= MOST_LEVELS and not has_raw
        if isinstance(result, FitRecord):
            return self._is_of_many(result) and (result.rows is not None or not self._repeats_withheld(result.coef))
        return True

    def _is_of_many(self, result: FitRecord) -> bool:
        if not all(map(self.vocabulary.allows, result.names)) or len(result.names) > 2 * _MOST_RESULT_ROWS:
            return False
        if not all(are_groups(len(levels), result.nobs) for levels in result.levels.values()):
            return False
        if result.nobs and result.nobs < max(FEWEST_ROWS, len(result.coef) + _FEWEST_SPARE_ROWS):
            return False
        if result.rows is None:
            return len(result.coef) not in self.sizes and not _numbers_subjects(result.names)
        return not any(map(_singles_out, [*result.rows.x.T, result.rows.y]))

    def _repeats_withheld(self, values: Floats) -> bool:
        """Whether they hold most of the coefficients, or their ratios, of a fit that is not stored."""
        for coef in self.withheld:
            for form in (coef, np.exp(np.minimum(coef, 700))):
                if np.isin(form, values).sum() > max(len(coef) / 2, 1):
                    return True
        return False

    def _lacks_only_a_few(self, columns: list[Floats]) -> bool:
        """Whether these are other data less a few rows. The two means of a column would give those rows away."""
        larger = [source for source in self.sources if 0 < len(source) - len(columns[0]) < FEWEST_APART]
        wholes = (column.values for source in larger for column in value_columns(source) if column.labels is None)
        return any(_is_part_of(values, whole) for whole in wholes for values in columns)

    def _is_raw(self, values: Floats) -> bool:
        """Whether they may be subjects' own: all from one column of the data, or any one too odd for chance."""
        values = values[np.isfinite(values)]
        if not values.size:
            return False
        is_odd = decimals_of(values) is None or np.abs(values).min() >= 10_000
        if is_odd and np.isin(values, self.distinctive).any():
            return True
        return any(np.isin(values, column).all() for column in self.personal)

    def _result(self, result: Any) -> Any:
        words = self.vocabulary.masked
        if isinstance(result, Several):
            return Several(self._result(part) for part in result)
        if not isinstance(result, RESULTS):  # such as a prediction for each row, or what a converter gave
            return self.value(result)
        if not self._is_safe(result):
            return NOT_STORED
        if isinstance(result, HypothesisTest):
            is_large = result.df is None or result.df.max() >= _FEWEST_SPARE_ROWS
            is_safe = is_large and result.estimate is not None and not self._is_raw(result.estimate)
            return replace(result, name=words(result.name), estimate=result.estimate if is_safe else None)
        if isinstance(result, CurveRecord):
            steps = aggregate(value_columns(result.steps), self.vocabulary.key)
            return replace(result, label=words(result.label), steps=steps)
        if not isinstance(result, FitRecord):
            return result
        signatures = None
        if result.rows is not None and not self._lacks_only_a_few([*result.rows.x.T, result.rows.y]):
            signatures = result.rows.signatures()
            signatures[BY_POSITION] = np.nan
        return replace(
            result,
            rows=None,
            known_signatures=signatures,
            names=list(map(words, result.names)),
            formula=words(result.formula, small_numbers=False),
            terms=list(map(words, result.terms)),
            levels={words(name): list(map(words, levels)) for name, levels in result.levels.items()},
            ordered=list(map(words, result.ordered)),
        )

    def capture(self, capture: Capture) -> Capture:
        """A place whose results cannot be stored keeps their sums, if those cover enough subjects."""
        words = self.vocabulary.masked
        names = [words(name) for name in capture.names if self.vocabulary.allows(name)]
        if capture.names and not names:
            names = [words(capture.label)]
        stored = replace(capture, code=words(capture.code, small_numbers=False), names=names)
        if capture.role == "printed" and len(capture.values) > MOST_LEVELS:  # there may be one for each subject
            return replace(stored, values=[NOT_STORED])
        if capture.role != "result":
            return replace(stored, values=[self.value(value) for value in capture.values])
        stored.values = [self._result(value) for value in capture.values]
        if not any(part is NOT_STORED for value in stored.values for part in parts_of(value)):
            return stored
        sizes = [value.nobs for value in capture.values if isinstance(value, FitRecord)]
        is_large = len(sizes) == len(capture.values) and (min(sizes) >= FEWEST_ROWS or len(sizes) >= _FEWEST_FITS)
        if not (is_large and sum(sizes) >= FEWEST_ROWS):
            return replace(stored, tally=np.array([capture.count, 0.0, 0.0]))
        errors = errors_total(capture.values) if capture.count == len(capture.values) else np.nan
        return replace(stored, values=[], names=[words(capture.label)] if names else [], errors=errors)

    def _is_group(self, column: Column) -> bool:
        """Whether a column names groups or terms, and not subjects."""
        if column.labels and all(label.isdecimal() for label in column.labels):  # they may be subjects' numbers
            return any(set(map(float, column.labels)) == set(group) for group in self.groups)
        if column.labels is not None:
            return all(map(self.vocabulary.allows, column.labels))
        known = column.values[~np.isnan(column.values)]
        return any(np.isin(known, group).all() for group in self.groups)

    def _name_groups(self, names: list[str]) -> bool:
        """Names that are all numbers may be subjects' own."""
        are_numbers = bool(names) and all(name.isdecimal() for name in names)
        return not are_numbers or self._is_group(Column("", np.array(names, dtype=float)))

    def _is_result_table(self, table: pd.DataFrame) -> bool:
        keys, columns = index_columns(table), value_columns(table)
        if len(table) in self.sizes or len(table) > _MOST_RESULT_ROWS or table.shape[1] > _MOST_RESULT_ROWS:
            return False
        if not all(map(self.vocabulary.allows, map(str, table.columns))) or any(c.is_date for c in keys + columns):
            return False
        if not self._name_groups([name for name in table.columns if isinstance(name, str)]):
            return False
        labels = keys + [column for column in columns if column.labels is not None]
        if not all(map(self._is_group, labels)):
            return False
        labels += [column for column in columns[:-1] if column.name and column not in labels and self._is_group(column)]
        numbers = [column for column in columns if column not in labels]
        if table.attrs.get(COUNTS):
            return True
        computed = [column for column in numbers if column_key(column.name) != "n"]
        values = np.concatenate([np.empty(0), *(column.values for column in computed)])
        if is_among(values, self.of_fits, 1e-9):
            return True
        if self._repeats_withheld(values):
            return False
        if any(self._is_raw(column.values) for column in computed):
            return False
        has_many_digits = decimals_of(values) is None
        knows_the_data = bool(self.personal)
        if not labels:
            is_count = values.size == 1 and values[0] in self.sizes
            is_named = bool(labels_of(table.columns)) and knows_the_data
            return len(table) <= _MOST_UNLABELLED and (is_count or has_many_digits or is_named)
        if keys and len(numbers) == 1 and self._is_mostly_raw(numbers[0].values):
            return False
        has_key = not pd.DataFrame([column.values for column in labels]).T.duplicated().any()
        return has_key and (knows_the_data or has_many_digits)

    def _is_often_raw(self, draws: Floats) -> bool:
        """As are the replicates of a median or a maximum."""
        return any(np.isin(draws, column).mean() > _OFTEN for column in self.personal)

    def _is_mostly_raw(self, values: Floats) -> bool:
        """A named vector may mix quantities, as `summary` does, or be one subject's row."""
        return sum(map(self._is_raw, values[:, None])) >= len(values) / 2

    def _masked_table(self, value: Any) -> Any:
        words = self.vocabulary.masked

        def masked(item: Any) -> Any:
            return words(item) if isinstance(item, str) else item

        if isinstance(value, pd.Series | pd.DataFrame):
            value = value.rename(index=masked)
        if isinstance(value, pd.DataFrame):
            value = value.rename(columns=masked)
            return value.apply(lambda column: column.astype(object).map(masked) if column.dtype.kind == "O" else column)
        return value

    def _aggregated(self, table: pd.DataFrame) -> Any:
        keys = [column for column in index_columns(table) if column.labels is not None or column.name]
        columns = keys + value_columns(table)
        if len(table) < FEWEST_ROWS or not columns or self._lacks_only_a_few([column.values for column in columns]):
            return NOT_STORED
        found = aggregate(columns, self.vocabulary.key)
        found.signatures[:, [_singles_out(column.values) or self._is_one_value(column) for column in columns]] = np.nan
        return replace(found, columns=list(map(self.vocabulary.masked, found.columns)))

    def _is_one_value(self, column: Column) -> bool:
        """As in the rows of a single subject."""
        known = column.values[~np.isnan(column.values)]
        return known.size > 0 and np.ptp(known) == 0 and not self._is_group(column) and known[0] not in (0, 1)

    def _is_shown_result(self, value: float, slack: float) -> bool:
        """Whether a number in a line of text counts rows, is a fit's, or is no value of the data to its many digits."""
        if slack == 0:
            return value in self.sizes or not np.isfinite(value)
        is_of_fit = slack < 0.01 and np.any(np.abs(self.of_fits - value) <= slack)
        is_computed = slack < 1e-3 * abs(value) and not np.any(np.abs(self.distinctive - value) <= slack)
        return bool(is_of_fit or is_computed)

    def _text(self, text: str) -> Any:
        """Only the script's own words, around numbers that are results."""
        numbers = numbers_in(text)
        words = without_numbers(text)
        is_safe = self.vocabulary.masked(words, small_numbers=False) == words
        return text if is_safe and all(map(self._is_shown_result, numbers.values, numbers.slack)) else NOT_STORED

    def value(self, value: Any) -> Any:
        """The value itself, its aggregates, or a note that it is not stored."""
        if value is None or isinstance(value, Skipped | Reference):
            return value
        if isinstance(value, RESULTS):
            return self._result(value)
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, dict | list):
            names = list(value) if isinstance(value, dict) else []
            if len(value) > MOST_LEVELS or not all(map(self.vocabulary.allows, names)):
                return NOT_STORED
            if isinstance(value, list):
                is_vector = len(value) > _MOST_UNLABELLED and all(isinstance(item, int | float) for item in value)
                return self.value(np.array(value)) if is_vector else [self.value(item) for item in value]
            if not self._name_groups(names):
                return NOT_STORED
            return type(value)({self.vocabulary.masked(name): self.value(item) for name, item in value.items()})
        table = as_table(value)
        if self._is_result_table(table):
            has_text = any(dtype.kind == "O" for dtype in table.dtypes)
            is_plain = isinstance(value, int | float | pd.Series | np.ndarray) and not has_text
            return self._masked_table(value if is_plain else table)
        return self._aggregated(table)
