"""Quantities of different kinds as one effect, each with the limits that suit it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.inference.contrasts import Contrasts, Quantity
from covadjust.inference.uncertainty import Uncertainty, UnitTerms


@dataclass(frozen=True)
class JoinedContrasts(Contrasts):
    """Each of the `others` compares each later level with the first, as the measures do."""

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        compared = ("",) if len(self.levels) == 2 else self.levels[1:]
        own = Contrasts(self.levels, self.measures).quantities
        return (*own, *(Quantity(measure, level) for measure in self.others for level in compared))


class Part(NamedTuple):
    """One quantity: `scale` times that at a position in another uncertainty, which is no ratio if this one's is."""

    source: Uncertainty
    position: int
    scale: float = 1.0

    @property
    def own(self) -> range:
        """The position, as the source's methods take it."""
        return range(self.position, self.position + 1)


@dataclass(frozen=True, eq=False)
class Joined(Uncertainty):
    """A part for each quantity. All rest on the same units."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, contrasts: Contrasts, parts: list[Part]) -> "Joined":
        """The first part's source speaks for all."""
        values = np.array([part.scale * part.source.values[part.position] for part in parts])
        errors = np.array([abs(part.scale) * part.source.errors[part.position] for part in parts])
        return cls(contrasts, values, errors, parts[0].source.source, tuple(parts))

    def _limits(self, position: int, alpha: float, method: str | None) -> Floats:
        part = self.parts[position]
        limits = np.sort(part.scale * part.source.limits(part.own, alpha, method)[0])
        is_logarithm = self.contrasts.is_ratio[position] and not part.source.contrasts.is_ratio[part.position]
        with np.errstate(over="ignore"):
            return np.exp(limits) if is_logarithm else limits

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        return np.array([self._limits(position, alpha, method) for position in positions])

    def p_values(self, positions: range) -> Floats:
        parts = [self.parts[position] for position in positions]
        return np.array([part.source.p_values(part.own) for part in parts], dtype=float).ravel()

    def degrees_of_freedom(self) -> Floats:
        return np.array([part.source.degrees_of_freedom()[part.position] for part in self.parts])

    def side_errors(self) -> tuple[Floats, Floats]:
        by_source = {source: np.array(source.side_errors()) for source in {part.source for part in self.parts}}
        sides = []
        for part in self.parts:
            own = abs(part.scale) * by_source[part.source][:, part.position]
            sides.append(own if part.scale > 0 else own[::-1])
        below, above = np.array(sides).T
        return below, above

    def unit_terms(self) -> UnitTerms | None:
        columns = []
        for part in self.parts:
            found = part.source.unit_terms()
            if found is None:
                return None
            columns.append(part.scale * found.terms[:, part.position])
        return None if found is None else UnitTerms(found.units, np.array(columns).T)

    def notes(self, alpha: float, method: str | None) -> list[str]:
        return self.parts[0].source.notes(alpha, method)
