"""Rows under a table that are not observations: notes, and totals, means and other summaries.

A summary row is known by its values, whatever its label. If observations would almost never fit the statistics of the
rows above them so well, the rows are left out. If they seldom would, the user is asked.
"""

import math
import re
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats
from covadjust.data.arrow_texts import first_cells
from covadjust.data.cells import MISSING_NUMBER, CellColumn
from covadjust.data.summary_values import BESIDE_SUBTOTALS, Cell, Match, matches
from covadjust.errors import InputError

_MOST_ROWS, _MOST_NOTES, _MOST_COLUMNS = 16, 50, 30  # that are looked at
_CERTAIN, _SUSPECT, _UNUSUAL = 1e-9, 3e-4, 0.05  # chances
_NO_MATCH = Match("", 1.0, 0, 1, [])
_IS_PROSE = re.compile(r"[ :*]").search
# A total that was not brought up to date has only its label to show.
_LABELS = {"total", "totals", "grand total", "sum", "mean", "average", "median"}
_LABELS |= {"gesamt", "summe", "totaal", "totale", "totalt", "somme", "suma", "summa"}


def _continues_numbering(value: float, above: Floats, rows_between: int) -> bool:
    """Row numbers say nothing, though one that counts from 0 equals the count of those above."""
    return bool(value == above[-1] + 1 + rows_between and above[-1] == above[-2] + 1)


class _SplitTable:
    """A `split` is the number of rows that are taken for observations."""

    def __init__(self, columns: Sequence[CellColumn]) -> None:
        self.columns = columns

    @cached_property
    def _numbers(self) -> dict[int, Floats]:
        """Those of each column that has any, by its position."""
        found: dict[int, Floats] = {}
        for position, column in enumerate(self.columns):
            if len(found) < _MOST_COLUMNS and column.is_number.any():
                found[position] = column.numbers if column.is_number.all() else column.numbers[column.is_number]
        return found

    def has_numbers(self, row: int) -> bool:
        return any(column.is_number[row] for column in self.columns)

    @staticmethod
    def _is_lone_word(column: CellColumn, row: int) -> bool:
        """Whether a cell holds a word that no other cell of its column does."""
        if not column.is_word[row] or np.count_nonzero(column.codes == column.codes[row]) > 1:
            return False
        return column.text_at(row).casefold() not in MISSING_NUMBER

    @cached_property
    def _chances_of_lone_words(self) -> dict[int, float]:
        """For each column with words: how often an observation has one of its own, by Good and Turing's estimate."""
        chances = {}
        for position, column in enumerate(self.columns[:_MOST_COLUMNS]):
            if column.is_word.any():
                head = max(len(column.codes) - _MOST_ROWS, len(column.codes) // 2, 1)
                counts = np.bincount(column.codes[column.is_word], minlength=len(column.texts))
                lone_words = np.count_nonzero(counts[column.codes[:head][column.is_word[:head]]] == 1)
                chances[position] = (int(lone_words) + 1) / (head + 1)
        return chances

    @cached_property
    def _with_gaps_or_words(self) -> list[tuple[int, CellColumn]]:
        """Those columns, with their positions."""
        columns = enumerate(self.columns[:_MOST_COLUMNS])
        return [(position, column) for position, column in columns if not column.is_number.all()]

    def chance_of_layout(self, row: int, split: int) -> float:
        """That an observation would have a word of its own, or a gap in a full column, as this row has."""
        chances = [1.0]
        for position, column in self._with_gaps_or_words:
            if not column.is_filled[row] and column.is_filled[:split].all():
                chances.append(1 / (split + 1))
            elif self._is_lone_word(column, row):
                chances.append(self._chances_of_lone_words[position])
        return min(chances)

    def stands_apart(self, row: int, split: int) -> bool:
        return self.chance_of_layout(row, split) <= max(_UNUSUAL, 2 / (split + 1))

    def label(self, row: int, categories: Container[int] = ()) -> str | None:
        """A word of its own at the start of a row: one such as Total, or any in place of a row's number."""
        for position, column in enumerate(self.columns[:2]):
            if position in categories or not self._is_lone_word(column, row):
                continue
            word = column.text_at(row)
            is_under_row_numbers = position == 0 and row > 2 and (np.diff(column.numbers[:row]) > 0).all()
            if word.casefold().rstrip(":") in _LABELS or (is_under_row_numbers and not re.search(r"\d", word)):
                return word
        return None

    def has_only_lone_words(self, row: int) -> bool:
        return all(self._is_lone_word(column, row) for column in self.columns if column.is_filled[row])

    def is_sparse(self, row: int) -> bool:
        return 2 * sum(column.is_filled[row] for column in self.columns) <= len(self.columns)

    def is_note(self, row: int, after_gap: bool) -> bool:
        """Whether a row of lone words could be no observation with missing values."""
        if self._numbers and after_gap and self.stands_apart(row, row):
            return True
        if not self.is_sparse(row):
            return False
        if self.label(row) or (self._numbers and not self.columns[0].is_filled[row]):
            return True
        column = next(column for column in self.columns if column.is_filled[row])
        if 2 * np.count_nonzero(column.is_number) > row:
            return True
        usual_texts = first_cells(column.texts, max(min(column.codes[row], row // 2, 100), 1))
        return bool(_IS_PROSE(column.text_at(row))) and not any(map(_IS_PROSE, usual_texts))

    def _cells(self, row: int, split: int) -> Iterator[Cell]:
        for position, numbers in self._numbers.items():
            column = self.columns[position]
            value = float(column.numbers[row])
            above = numbers[: len(numbers) - np.count_nonzero(column.is_number[split:])]
            if math.isfinite(value) and len(above) > 1 and not _continues_numbering(value, above, row - split):
                yield Cell(value, above, position)

    def _share_of_rows_alike(self, row: int, split: int, positions: list[int]) -> float:
        """Values that come together in other rows, as a person's do at each visit, are not rare together."""
        alike = np.ones(split, dtype=bool)
        for position in positions:
            alike &= self.columns[position].numbers[:split] == self.columns[position].numbers[row]
        return float(alike.mean())

    def best_match(self, row: int, split: int) -> Match:
        """The statistic that a row fits best: in every cell, or in others beyond all chance."""
        candidates = []
        for match in matches(self._cells(row, split)):
            if match.misses and match.chance >= _CERTAIN:
                continue
            if match.telling and (share := self._share_of_rows_alike(row, split, match.telling)):
                chance = share if self.stands_apart(row, split) else 1.0
                match = match._replace(chance=max(match.chance, chance))
            candidates.append(match)
        return min(candidates, key=lambda match: (match.misses > 0, match.chance), default=_NO_MATCH)

    def question(self, split: int, suspicion: str) -> InputError:
        cells = list(filter(None, (column.text_at(split) for column in self.columns)))
        return InputError(
            f"The row '{', '.join(cells[:4])}' at the end of the table {suspicion}. Delete it and any below it, or "
            f"give the number of rows that are observations (--rows {split} leaves it out)."
        )


def _without_notes(table: _SplitTable, size: int, gaps: Sequence[int]) -> int:
    """The rows left without the notes at the end. A stray word next to a note goes with it."""
    if len(table.columns) == 1:
        return size
    end, has_note = size, False
    for row in range(size - 1, max(size - _MOST_NOTES, 0), -1):
        if not table.has_only_lone_words(row):
            break
        if table.is_note(row, after_gap=bool(gaps) and size - _MOST_NOTES <= gaps[0] <= row):
            has_note = True
        elif not table.is_sparse(row):
            break
        if has_note:
            end = row
    return end


def _chance_of_block(found: list[Match]) -> float:
    """A statistic counts once, since like observations come in runs."""
    by_statistic: dict[str, float] = {}
    for match in found:
        by_statistic[match.statistic] = min(match.chance, by_statistic.get(match.statistic, 1.0))
    return math.prod(by_statistic.values())


def _summaries_start_at(table: _SplitTable, split: int, size: int) -> bool:
    """Whether the rows from `split` on surely summarise those above. If they may, that is an error."""
    first = table.best_match(split, split)
    starts_apart = table.stands_apart(split, split)
    if first is _NO_MATCH and not starts_apart:
        return False
    rows = [row for row in range(split, size) if table.has_numbers(row)]
    found = [table.best_match(row, split) for row in rows]
    chance = _chance_of_block(found)
    has_clear_start = starts_apart or first.chance < _SUSPECT
    all_fit = not any(match.misses for match in found)
    unexplained = [row for row, match in zip(rows, found, strict=True) if match.misses]
    all_are_odd = all(table.stands_apart(row, split) for row in unexplained)
    if all_fit and chance < 1:
        chance *= table.chance_of_layout(split, split)
    # Means or medians of few digits are common values. They show by fitting in a row that stands apart as well.
    fits_and_stands_apart = starts_apart and all_fit and first.fits > 1 and split >= 1 / _UNUSUAL
    if any(match.statistic == BESIDE_SUBTOTALS and match.chance < _CERTAIN for match in found):
        raise InputError("The table has a grand total, and subtotals among its rows. Delete them all.")
    if chance < _CERTAIN and all_fit and has_clear_start:
        return True
    if chance < _CERTAIN or (chance < _SUSPECT and all_are_odd) or fits_and_stands_apart:
        raise table.question(split, "seems to start totals, means or other summaries of the rows above")
    return False


def count_observations(
    columns: Sequence[CellColumn], gaps: Sequence[int], categories: Container[int]
) -> tuple[int, int]:
    """How many rows are observations, and how many under them are summaries. The rest are notes.

    No row is empty; `gaps` are the rows that had an empty one before them. The columns at `categories` hold no labels.
    """
    table = _SplitTable(columns)
    size = _without_notes(table, len(columns[0].numbers), gaps)
    splits = range(max(size - _MOST_ROWS, 2), size)
    with np.errstate(all="ignore"):
        split = next((split for split in splits if _summaries_start_at(table, split, size)), None)
    count = size if split is None else _without_notes(table, split, gaps)
    if label := table.label(count - 1, categories):
        raise table.question(count - 1, f"is labelled '{label}', so it may hold totals")
    if gaps and gaps[0] in splits and gaps[0] < count and table.stands_apart(gaps[0], gaps[0]):
        raise table.question(gaps[0], "follows an empty row and is unlike the others, so it may be a summary")
    return count, sum(map(table.has_numbers, range(count, size)))
