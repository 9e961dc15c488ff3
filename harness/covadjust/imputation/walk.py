"""The results of an analysis in each imputed set, and one pass over them that keeps only what pooling needs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from covadjust.errors import InputError, holding_warnings, listing, warn
from covadjust.formula.arguments import State

if TYPE_CHECKING:
    from covadjust.imputation.imputed import Imputed

T = TypeVar("T")
Step = Callable[[Any], Any]


@dataclass(frozen=True)
class InTurn:
    """Two functions, one after the other. Unlike a lambda, it pickles."""

    first: Step
    second: Step

    def __call__(self, value: Any) -> Any:
        return self.second(self.first(value))


class SetResults(Sequence[Any]):
    """An analysis's result in each set. It is computed whenever it is asked for, so that none need be kept."""

    def __init__(self, sets: "Imputed", analysis: Step) -> None:
        self.sets = sets
        self._analysis = analysis
        self._states: dict[str, State] = {}  # filled by the first set

    def __len__(self) -> int:
        return self.sets.m

    def with_warnings(self, number: int) -> tuple[Any, dict[str, Any]]:
        """One set's result, with the warnings that it would have given."""
        with holding_warnings() as held:
            try:
                return self._analysis(self.sets.as_data(number, self._states)), held
            except (InputError, ArithmeticError) as error:
                if number == 0:  # most likely it has nothing to do with the set
                    raise
                raise type(error)(f"In imputed set {number}: {error}") from None

    def __getitem__(self, number: Any) -> Any:
        chosen = range(len(self))[number]
        if isinstance(chosen, range):
            return [self[one] for one in chosen]
        return self.with_warnings(chosen)[0]


def after(results: Sequence[Any], step: Step) -> Sequence[Any]:
    """A function of each set's result."""
    if isinstance(results, SetResults):
        return SetResults(results.sets, InTurn(results._analysis, step))
    return [step(result) for result in results]


def _gist(text: str) -> str:
    """What two sets' notes have in common, if they differ only in their figures and the columns that they name."""
    return re.sub(r"'[^']*'|[-\d.,]+", "", text)


def merged_notes(by_set: Sequence[Iterable[str]]) -> dict[str, str]:
    """The first note of each gist, and how it reads among the pooled notes. A `Warned` note stays one."""
    shared = set(by_set[0]).intersection(*by_set)
    merged: dict[str, str] = {}
    seen: set[str] = set()
    for number, notes in enumerate(by_set):
        new = [note for note in notes if note and _gist(note) not in seen]
        merged |= {note: note if note in shared else type(note)(f"In set {number}: {note}") for note in new}
        seen.update(map(_gist, new))
    return merged


class Walk:
    """`sets` are known if the results were computed from an `Imputed`."""

    def __init__(self, results: Sequence[Any]) -> None:
        self.results = results
        self.sets = results.sets if isinstance(results, SetResults) else None
        self._notes: list[tuple[str, ...]] = []
        self._warnings: list[dict[str, Any]] = []  # the category of each
        self.first = self._visit(0)

    def _visit(self, number: int) -> Any:
        if isinstance(self.results, SetResults):
            result, caught = self.results.with_warnings(number)
        else:
            result, caught = self.results[number], {}
        notes = getattr(result, "notes", ())
        self._notes.append(notes if isinstance(notes, tuple) else ())
        self._warnings.append(caught)
        return result

    def collect(self, keep: Callable[[Any], T], labels: Callable[[Any], Iterable[Any]]) -> list[T]:
        """Something of each result. Their `labels`, which say what is estimated, must be the same."""
        kept, wanted = [keep(self.first)], list(labels(self.first))
        for number in range(1, len(self.results)):
            result = self._visit(number)
            if type(result) is not type(self.first):
                kinds = f"{type(self.first).__name__} and {type(result).__name__}"
                raise InputError(f"The results are of different kinds, {kinds}. Pool those of one analysis.")
            if (found := list(labels(result))) != wanted:
                odd = sorted(set(map(str, found)).symmetric_difference(map(str, wanted))) or ["their order"]
                raise InputError(
                    f"The results of sets 0 and {number} estimate different things: they differ in {listing(odd)}. "
                    "Use the same model in each, and merge levels that some sets lack."
                )
            kept.append(keep(result))
        categories = {text: category for caught in self._warnings for text, category in caught.items()}
        for text, shown in merged_notes(self._warnings).items():
            warn(shown, categories[text])
        return kept

    def notes(self, outcome: str | None = None) -> list[str]:
        """After `collect`: each kind of note once, and how the sets were made."""
        return [*merged_notes(self._notes).values(), *self.imputation_notes(outcome)]

    def imputation_notes(self, outcome: str | None) -> list[str]:
        """How the sets were made, if that is known, and whether they suit the analysis's `outcome`."""
        if self.sets is None:
            return []
        doubts = [] if outcome is None else self.sets._outcome_notes(outcome)
        counts = ", ".join(f"{name} {len(cells.rows):,}" for name, cells in self.sets.cells.items())
        return [f"Imputed values: {counts or 'none'}.", *self.sets.notes, *doubts]
