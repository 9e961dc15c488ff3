"""The effects in several subgroups as one set of quantities, and the test that they are the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.inference.contrasts import MEAN, Contrasts, Quantity
from covadjust.inference.uncertainty import Uncertainty, UnitTerms
from covadjust.results.distributions import f_p, t_critical_value, welch_correction


@dataclass(frozen=True)
class SubgroupContrasts(Contrasts):
    """The means of every subgroup, then their contrasts, measure by measure."""

    of_subgroups: tuple[Quantity, ...] = ()

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        return self.of_subgroups


def _correlation(terms: list[UnitTerms], positions: list[int]) -> Floats:
    """Of one quantity in each subgroup, from the units that move more than one of them."""
    columns = np.zeros((max(own.units.max() for own in terms) + 1, len(terms)))
    for subgroup, (own, position) in enumerate(zip(terms, positions, strict=True)):
        columns[own.units, subgroup] = own.terms[:, position]
    lengths = np.linalg.norm(columns, axis=0)
    columns /= np.where(lengths > 0, lengths, 1)
    correlation = columns.T @ columns
    np.fill_diagonal(correlation, 1)
    return correlation


@dataclass(frozen=True, eq=False)
class BySubgroup(Uncertainty):
    """Each quantity has the limits that it has in its own subgroup."""

    parts: Mapping[str, Uncertainty]
    places: tuple[tuple[str, int], ...]  # each quantity's subgroup, and its position there
    are_dependent: bool  # whether the subgroups share clusters or a fit

    @classmethod
    def of(cls, parts: Mapping[str, Uncertainty], are_dependent: bool) -> "BySubgroup":
        """From the uncertainty in each subgroup, by its label."""
        found: dict[Quantity, list[tuple[str, int]]] = {}
        for label, part in parts.items():
            for position, quantity in enumerate(part.contrasts.quantities):
                found.setdefault(quantity, []).append((label, position))
        kinds = sorted(found, key=lambda quantity: quantity.measure != MEAN)
        places = tuple(place for kind in kinds for place in found[kind])
        quantities = tuple(kind._replace(subgroup=label) for kind in kinds for label, _ in found[kind])

        levels = tuple(f"{one.level}, {one.subgroup}" for one in quantities if one.measure == MEAN)
        measures = tuple(dict.fromkeys(kind.measure for kind in kinds if kind.measure != MEAN))
        contrasts = SubgroupContrasts(levels=levels, measures=measures, of_subgroups=quantities)
        values = np.array([parts[label].values[position] for label, position in places])
        errors = np.array([parts[label].errors[position] for label, position in places])
        return cls(contrasts, values, errors, next(iter(parts.values())).source, parts, places, are_dependent)

    def _own(self, positions: range) -> list[tuple[Uncertainty, range]]:
        places = [self.places[position] for position in positions]
        return [(self.parts[label], range(own, own + 1)) for label, own in places]

    def limits(self, positions: range, alpha: float, method: str | None) -> Floats:
        return np.array([part.limits(own, alpha, method)[0] for part, own in self._own(positions)])

    def p_values(self, positions: range) -> Floats | None:
        found = [part.p_values(own) for part, own in self._own(positions)]
        known = [p for p in found if p is not None]
        return np.concatenate(known) if known and len(known) == len(found) else None

    def degrees_of_freedom(self) -> Floats:
        return np.array([self.parts[label].degrees_of_freedom()[own] for label, own in self.places])

    def notes(self, alpha: float, method: str | None) -> list[str]:
        return [f"{label}: {note}" for label, part in self.parts.items() for note in part.notes(alpha, method)]

    @cached_property
    def _unit_terms(self) -> list[UnitTerms]:
        found = [part.unit_terms() for part in self.parts.values()]
        known = [terms for terms in found if terms is not None]
        if len(known) < len(found):
            raise InputError(
                f"The subgroups share clusters or a fit, and {self.source} does not give their covariance. "
                "For the test of interaction, leave out n_boot and variance."
            )
        return known

    @property
    def can_test(self) -> bool:
        """Whether the subgroups' covariance is known."""
        return not self.are_dependent or all(part.unit_terms() is not None for part in self.parts.values())

    def _test(self, kind: Quantity, alpha: float) -> dict[str, float]:
        """Wald's, on the scale on which the quantity is held. With two subgroups, also their difference."""
        parts = list(self.parts.values())
        positions = [part.contrasts.quantities.index(kind) for part in parts]
        rows = [
            (part.values[own], part.errors[own], part.degrees_of_freedom()[own])
            for part, own in zip(parts, positions, strict=True)
        ]
        values, errors, dfs = np.array(rows).T
        correlation = _correlation(self._unit_terms, positions) if self.are_dependent else np.eye(len(parts))
        against_first = np.hstack([-np.ones((len(parts) - 1, 1)), np.eye(len(parts) - 1)])
        differences = against_first @ values
        covariance = against_first @ (correlation * np.outer(errors, errors)) @ against_first.T
        row = dict.fromkeys(("estimate", "se", "lower", "upper", "F", "df", "df_error", "p"), np.nan)
        # A model can make the effect the same everywhere, and then the differences are only rounding.
        if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] <= 1e-10 * errors.min() ** 2:
            return row

        df = len(differences)
        df_error, divisor = welch_correction(errors**2, dfs)
        if self.are_dependent:
            df_error = min(df_error, dfs.max())
        statistic = float(differences @ np.linalg.solve(covariance, differences)) / df / divisor
        row |= {"F": statistic, "df": df, "df_error": df_error, "p": float(f_p(statistic, df, df_error))}
        if df == 1:
            error = np.sqrt(covariance[0, 0])
            held = differences[0] + np.array([0, -1, 1]) * t_critical_value(alpha, df_error) * error
            row["estimate"], row["lower"], row["upper"] = np.exp(held) if kind.is_ratio else held
            row["se"] = error * row["estimate"] if kind.is_ratio else error
        return row

    def interaction(self, alpha: float) -> dict[str, dict[str, float]]:
        """A test for each contrast that every subgroup has."""
        first, *others = (part.contrasts.quantities for part in self.parts.values())
        shared = [kind for kind in first if kind.measure != MEAN and all(kind in own for own in others)]
        return {kind.label: self._test(kind, alpha) for kind in shared}
