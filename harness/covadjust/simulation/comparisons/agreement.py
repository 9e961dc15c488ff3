"""`Agreement`: our figures beside a paper's, and how far apart they are."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from covadjust.data.shipped import FIXTURES
from covadjust.results.result import Result, Summary

PUBLISHED = FIXTURES / "published"
_LIMIT = 3


def _cell_text(ours: float, published: float, z: float, digits: int) -> str:
    text = f"{ours:z.{digits}f}"
    if np.isfinite(published):
        text += f" ({published:.{digits}f})"
    if abs(z) > _LIMIT:
        text += "*"
    return text


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    """Each cell of a published table with our value for it."""

    title: str
    labels: list[str]  # the columns that name a row of the paper's table
    cells: pd.DataFrame  # the labels, measure, ours, published, the error of their difference, and printed digits
    notes: tuple[str, ...] = ()
    claims: dict[str, bool] = field(default_factory=dict)  # whether each holds, where only those can be compared

    def tidy(self) -> pd.DataFrame:
        """One row per cell. `z` is the part of the difference that the paper's rounding leaves, over its `error`."""
        gap = self.cells["ours"] - self.cells["published"]
        beyond = np.maximum(gap.abs() - 0.5 * 10.0 ** -self.cells["digits"], 0)
        z = (np.sign(gap) * beyond / self.cells["error"]).mask((beyond == 0) & self.cells["error"].notna(), 0.0)
        return self.cells.drop(columns="digits").assign(z=z).reset_index(drop=True)

    def summary(self) -> Summary:
        """The paper's table, with "ours (published)" in each cell."""
        cells = self.tidy()
        cells["text"] = list(map(_cell_text, cells["ours"], cells["published"], cells["z"], self.cells["digits"]))
        table = (
            cells.pivot_table("text", self.labels, "measure", "first", sort=False).fillna("").rename_axis(columns=None)
        )
        z = cells["z"].dropna().abs()
        notes = ["Each cell is ours (published)."]
        if len(z):
            notes.append(
                f"{(z <= _LIMIT).sum()} of {len(z)} cells ({(z <= _LIMIT).mean():.1%}) are within {_LIMIT} Monte Carlo "
                "errors of the difference, allowing for the paper's rounding. A * marks the others."
            )
        notes += [f"{'Holds' if holds else 'Does not hold'}: {claim}." for claim, holds in self.claims.items()]
        return Summary(self.title, table, (*notes, *self.notes))
