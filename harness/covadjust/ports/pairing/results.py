"""Pair R's fits and tests with Python's by their content. One that has no equal is paired with its nearest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from textwrap import shorten
from typing import Any

import numpy as np

from covadjust.ports.diagnosis.equality import by_variants, distance, model_distance
from covadjust.ports.diagnosis.limits import other_limits
from covadjust.ports.diagnosis.models import models_agree
from covadjust.ports.findings import AGREES, FIT, UNCHECKED, UNEXPLAINED, Finding, explained, unexplained
from covadjust.ports.names import variable_key
from covadjust.ports.pairing.by_hand import ByHand
from covadjust.ports.pairing.context import TABLES, Context, as_model
from covadjust.ports.pairing.loops import compare_tallies, consistent_replicates, same_tally
from covadjust.ports.pairing.numbers import exactly, joined, numbers_in
from covadjust.ports.pairing.similarity import (
    COUNTERPART,
    SAME_NAME,
    label_of,
    same_estimates,
    same_outcomes,
    similarity,
)
from covadjust.ports.records import (
    NOT_STORED,
    BootstrapRecord,
    Capture,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Skipped,
    Variables,
    parts_of,
    results_in,
)

_MOST_DIAGNOSED = 3  # results of one place whose difference is explained. The rest are counted


@dataclass(eq=False)
class Item:
    """One part of one result, on either side."""

    value: Any
    capture: Capture
    names: list[str] = field(default_factory=list)  # under which the script still held it at its end
    partner: "Item | None" = None  # R's only, as is the next
    finding: Finding | None = None
    is_taken: bool = False  # Python's only: it is the equal of one of R's

    @property
    def agrees(self) -> bool:
        """Whether it is known to."""
        return self.finding is not None and self.finding.ok


def _items(side: Variables) -> list[Item]:
    held: dict[int, list[str]] = {}
    for name, value in side.items():
        for path, result in results_in(value):
            held.setdefault(id(result), []).append(name + path)
    return [
        Item(part, capture, held.get(id(value), []))
        for capture in side.captured("result")
        for value in capture.values
        for part in parts_of(value)
    ]


def _root(name: str) -> str:
    return re.split(r"\$|\[\[", name)[0]


def _only_lacks_errors(r: Any, python: Any) -> bool:
    return isinstance(python, FitRecord) and python.se is None and same_estimates(r, python)


class ResultPairing:
    """`findings` has one for each place in R that made a fit or a test."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.theirs = _items(context.r)
        self.mine = _items(context.python)

    def _tolerance(self, item: Item) -> float:
        return self.context.settings.tolerance(item.capture)

    def _python_name(self, name: str) -> str:
        root = _root(name)
        return variable_key(self.context.settings.python_name(root) + name[len(root) :])

    def _name_score(self, item: Item, other: Item) -> float:
        """1 for the same variable, and less for the same container."""
        theirs = item.names or item.capture.names
        if {self._python_name(name) for name in theirs} & set(map(variable_key, other.names)):
            return 1.0 if item.names else 0.5
        roots = {variable_key(_root(name)) for name in other.names}
        return 0.5 if any(self._python_name(_root(name)) in roots for name in theirs) else 0.0

    def _namesake(self, item: Item) -> Any:
        """Python's variable of the same name, if that is no result: it may be the result worked out by hand."""
        wanted = {self._python_name(name) for name in item.names}
        for name, value in self.context.python.items():
            if variable_key(name) in wanted and isinstance(value, (dict, *TABLES)) and not any(results_in(value)):
                return value
        return None

    def _equal(self, item: Item, other: Any) -> Finding | None:
        value, tolerance = item.value, self._tolerance(item)
        if isinstance(value, FitRecord):
            return models_agree(value, other, tolerance) if isinstance(other, FitRecord) else None
        if isinstance(value, HypothesisTest) and distance(value, other) > tolerance:
            return None
        if isinstance(value, CurveRecord) and not (
            isinstance(other, CurveRecord) and np.isclose(value.events, other.events)
        ):
            return None
        if isinstance(value, BootstrapRecord) and not isinstance(other, (BootstrapRecord, *TABLES)):
            return None
        finding = self.context.compare_result(value, other, tolerance)
        return finding if finding.ok else None

    def _is_contradicted(self, item: Item) -> bool:
        """Whether the Python result that bears its name is another one. R's numbers may then have been pasted in."""
        namesakes = [other for other in self.mine if self._name_score(item, other) == 1]
        if any(other.is_taken or same_estimates(item.value, other.value) for other in namesakes):
            return False
        return any(similarity(item.value, other.value) >= COUNTERPART for other in namesakes)

    def _find_equals(self) -> None:
        for item in self.theirs:
            if isinstance(item.value, Skipped):
                cause = "not-stored" if item.value == NOT_STORED else ""
                item.finding = Finding(UNCHECKED, f"In R {item.value.reason}.", cause)
                continue
            for other in sorted(self.mine, key=lambda other: (-self._name_score(item, other), other.is_taken)):
                if finding := self._equal(item, other.value):
                    item.partner, item.finding = other, finding
                    other.is_taken = True
                    break
        by_hand = ByHand(self.context)
        for item in self.theirs:
            if item.finding is None and (namesake := self._namesake(item)) is not None:
                item.finding = self._equal(item, as_model(namesake) if isinstance(item.value, FitRecord) else namesake)
            if item.finding is None and not self._is_contradicted(item):
                item.finding = by_hand.find(item.value, self._tolerance(item))
                if item.agrees and isinstance(item.value, HypothesisTest):
                    for other in self.mine:  # the test that it was worked out from is no other's counterpart
                        other.is_taken |= same_estimates(item.value, other.value)

    def _check_labels(self, items: list[Item]) -> None:
        """The curves or tests of one place may all have their equals, and yet under each other's labels."""
        equals = [(item, item.partner) for item in items if item.partner and item.agrees]
        theirs = [label_of(item.value) for item, _ in equals]
        mine = [label_of(partner.value) for _, partner in equals]
        if not all(theirs) or sorted(theirs) != sorted(mine):
            return
        for (item, partner), label, other_label in zip(equals, theirs, mine, strict=True):
            namesakes = (other for other in self.mine if label_of(other.value) == label)
            if label != other_label and not any(self._equal(item, other.value) for other in namesakes):
                names = [repr(getattr(own.value, "label", None) or own.value.name) for own in (item, partner)]
                item.finding = explained("swapped-arms", f"Python has R's {names[0]} as its {names[1]}.")

    def _is_spoken_for(self, other: Item, item: Item) -> bool:
        """Whether an equal of `item` was discarded, or is the namesake of another of R's results."""
        return not other.names or any(
            self._name_score(rival, other) > self._name_score(item, other) for rival in self.theirs if rival.names
        )

    def _reopen_misnamed(self) -> None:
        """An equal that Python holds elsewhere does not excuse the variable that bears R's name."""
        for item in self.theirs:
            equal = item.partner
            if equal is None or not item.names or self._name_score(item, equal) == 1:
                continue
            namesakes = [other for other in self.mine if self._name_score(item, other) == 1]
            owners = [rival for rival in self.theirs if rival.partner in namesakes]
            if any(self._name_score(rival, equal) == 1 for rival in owners):
                stems = {variable_key(re.sub(r"\d", "", names[0])) for names in (item.names, equal.names)}
                if len(stems) > 1 or "$" in item.names[0]:  # models may be numbered otherwise, but groups not
                    item.finding = explained("swapped-arms", f"Python has it as {equal.names[0]}, and the reverse.")
                continue
            rivals = [other.value for other in namesakes if not _only_lacks_errors(item.value, other.value)]
            is_contradicted = any(similarity(item.value, rival) >= COUNTERPART for rival in rivals)
            if is_contradicted and not owners and self._is_spoken_for(equal, item):
                item.partner = item.finding = None

    def _forgive_robust_errors(self) -> None:
        """R adds robust errors to a fit afterwards. Python has them in the fit, whose own errors it never shows."""
        robust = [item.value for item in self.theirs if isinstance(item.value, FitRecord) and item.agrees]
        shown = joined([numbers_in(value) for value in self.context.r.values() if not any(results_in(value))])
        shown = joined([shown, *(numbers_in(v) for c in self.context.r.captured("printed") for v in c.values)])
        for item in self.theirs:
            if item.finding is not None or not isinstance(item.value, FitRecord):
                continue
            for other in self.mine:
                fit = other.value
                if not isinstance(fit, FitRecord) or fit.se is None or model_distance(item.value, fit, False) > 1e-5:
                    continue
                in_r = any(model_distance(model, fit) < 1e-3 for model in robust)
                in_r = in_r or any(exactly(values).found_in(shown, 1e-4) for values in (fit.se, fit.se**2))
                if in_r and by_variants(item.value, fit, "", only=("covariance-type",)):
                    item.partner = other
                    item.finding = Finding(AGREES, "Compared the estimates, and the robust errors that R adds to them.")
                    break

    def _check_shown_limits(self) -> None:
        """Equal estimates and errors can still be shown with other p-values and limits."""
        for item in self.theirs:
            is_shown = item.capture.shown or getattr(item.value, "options", {}).get("tests")
            if not (is_shown and item.partner and item.agrees):
                continue
            if other_limits(item.value, item.partner.value, self._tolerance(item)) is None:
                continue
            equals = [other for other in self.mine if self._equal(item, other.value)]
            findings = [other_limits(item.value, other.value, self._tolerance(item)) for other in equals]
            if findings and all(findings):
                item.finding = findings[0]

    def _find_nearest(self) -> None:
        candidates = []
        for item in self.theirs:
            for other in self.mine if item.finding is None else ():
                name_score = self._name_score(item, other)
                score = similarity(item.value, other.value) + SAME_NAME * name_score
                is_same_fit = isinstance(item.value, FitRecord) and same_estimates(item.value, other.value)
                if score >= COUNTERPART and (not other.is_taken or name_score == 1 or is_same_fit):
                    candidates.append((score - 3 * other.is_taken, item, other))
        owner: dict[Item, Item] = {}
        for _, item, other in sorted(candidates, key=lambda candidate: -candidate[0]):
            first = owner.get(other, item)
            is_twin = first is item or isinstance(item.value, CurveRecord) or distance(first.value, item.value) < 1e-9
            if item.partner is None and is_twin:
                item.partner = other
                owner.setdefault(other, item)

    def _on_the_same_rows(self, item: Item, other: Item) -> Any:
        """A bootstrap's first fit is on the whole data. Python may fit its own loop's model to those too."""
        r, python = item.value, other.value
        if not (item.capture.random and isinstance(r, FitRecord) and isinstance(python, FitRecord)):
            return python
        fits = [own.value for own in self.mine if isinstance(own.value, FitRecord) and own.value.names == python.names]
        return next((fit for fit in fits if same_outcomes(r, fit)), python)

    def _shorter_loop(self, capture: Capture, items: list[Item]) -> Finding | None:
        """Whether a loop of Python's makes equals of most of R's loop's results, and nothing else."""
        equals = [item.partner for item in items if item.partner and item.agrees]
        for loop in {other.capture for other in equals}:
            if 2 < loop.count < capture.count and all(other.is_taken for other in self.mine if other.capture is loop):
                detail = f"R's loop makes {capture.count} and Python's only {loop.count}, which agree."
                return replace(explained("loop-range", detail), python_place=loop.place)
        return None

    def _diagnose(self, item: Item) -> Finding:
        if item.partner is not None:
            other = self._on_the_same_rows(item, item.partner)
            return self.context.compare_result(item.value, other, self._tolerance(item))
        if (namesake := self._namesake(item)) is not None:
            return self.context.compare_result(item.value, namesake, self._tolerance(item))
        what = item.value.name if isinstance(item.value, HypothesisTest) else getattr(item.value, "formula", "")
        failures = {other.value.reason for other in self.mine if isinstance(other.value, Skipped)}
        detail = f"Python has no counterpart of {shorten(what, 80)}." if what else "Python has no counterpart."
        return Finding(UNCHECKED, " ".join([detail, *(f"In Python {reason}." for reason in sorted(failures)[:2])]))

    def _of_items(self, capture: Capture, items: list[Item]) -> tuple[Finding, Item]:
        """The finding that speaks for a place, and the item that it is of."""
        accepted = self.context.settings.accepted(capture)
        open_items = [item for item in items if not item.agrees]
        open_items.sort(key=lambda item: item.partner is None and item.finding is None)
        for item in open_items[: None if accepted else _MOST_DIAGNOSED]:
            item.finding = item.finding or self._diagnose(item)
        open_items = [item for item in open_items if not item.agrees]
        if not open_items:
            first = items[0].finding
            assert first is not None
            return replace(first, detail=f"All {len(items)} agree." if len(items) > 1 else first.detail), items[0]
        item = next((own for own in open_items if own.finding and own.finding.cause not in accepted), open_items[0])
        finding = item.finding or self._diagnose(item)
        if len(items) > 1:
            which = f" In {item.names[0]}:" if item.names and item.names[0] != capture.label else " The first:"
            among = f"first {len(items)}" if capture.count > len(capture.values) else len(items)
            counts = f"{len(open_items)} of its {among} do not agree."
            finding = replace(finding, detail=f"{counts}{which} {finding.detail}")
        return finding, item

    def _sums_suffice(self, items: list[Item], twin: Capture) -> bool:
        """Sums say nothing of errors. They excuse a result only if its equal may be among those that were not kept."""
        open_items = [item for item in items if not item.agrees]
        if open_items and (len(open_items) == len(items) or twin.count == len(twin.values)):
            return False
        kept = [other.value for other in self.mine if other.capture is twin]
        return not any(same_estimates(item.value, other) for item in open_items for other in kept)

    def _of_capture(self, capture: Capture) -> Finding:
        items = [item for item in self.theirs if item.capture is capture]
        self._check_labels(items)
        loops = self.context.python.captured("result")
        if not items:
            finding, place = compare_tallies(capture, loops)
            return replace(finding, python_place=place)
        is_settled = all(item.agrees for item in items)
        is_resampled = capture.random and capture.count > 1 and not is_settled
        if is_resampled and (consistent := consistent_replicates(capture, loops)):
            return consistent
        twin = next((loop for loop in loops if same_tally(capture, loop)), None)
        if capture.count > len(capture.values) and twin and self._sums_suffice(items, twin):
            detail = (
                f"Compared the first of its {capture.count:,} in full, and all through the sums of their estimates."
            )
            return Finding(AGREES, detail, python_place=twin.place)
        if not is_settled and (shorter := self._shorter_loop(capture, items)):
            return shorter
        finding, item = self._of_items(capture, items)
        if finding.ok and capture.count > len(capture.values):
            detail = f"The first {len(capture.values)} of {capture.count:,} agree. A later one differs or is missing."
            finding = unexplained("estimates", detail)
        if capture.random and finding.cause == UNEXPLAINED and finding.stage != "errors":
            finding = replace(finding, detail=f"{finding.detail} Its statement drew random numbers.")
        return replace(finding, python_place=item.partner.capture.place if item.partner else "")

    def findings(self) -> Iterator[tuple[Capture, Finding]]:
        """In R's order."""
        self._find_equals()
        self._reopen_misnamed()
        self._forgive_robust_errors()
        self._check_shown_limits()
        self._find_nearest()
        for item in self.theirs:
            if item.partner is not None:
                self.context.learn(item.value, item.partner.value)
        for capture in self.context.r.captured("result"):
            if capture.values and not any(map(parts_of, capture.values)):
                continue  # a table of tests with no test in it
            finding = self._of_capture(capture)
            yield capture, replace(finding, variable=capture.label, kind=FIT, r_place=capture.place)
