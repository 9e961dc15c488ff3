"""Order a column's levels as the options ask."""

import re
import warnings
from typing import Any

from covadjust.errors import InputError, listing


def declare(frame: Any, name: str, first: list[str], whole: bool = False, last: str | None = None) -> None:
    """Make a column a factor with some levels `first`, which may have to be the `whole` of them, or one `last`."""
    import pandas as pd

    from covadjust.formula.levels import find_level
    from covadjust.formula.table import Table
    from covadjust.formula.values import as_factor

    factor = as_factor(Table(frame)[name])
    present = {level.casefold() for level in factor.used_levels()}
    order = [find_level(factor, level, name) for level in first if not whole or level.casefold() in present]
    rest = [level for level in factor.used_levels() if level not in order]
    if len(set(order)) < len(order):
        raise InputError(f"--levels names a level of '{name}' twice. Name each once.")
    if whole and rest:
        raise InputError(f"--levels leaves out {listing(rest)} of '{name}'. Name every level, or use --missing.")
    if factor.ordered and order and not whole:
        raise InputError(f"'{name}' is an ordered factor, which has no reference. Give all its levels with --levels.")
    if last is not None:
        if len(rest) != 2:
            raise InputError(f"'{name}' has {len(rest)} levels, not two: {listing(rest)}. Use --reference or --levels.")
        rest.sort(key=find_level(factor, last, name).__eq__)
    factor = factor.recode((*order, *rest))
    frame[name] = pd.Categorical.from_codes(factor.codes, factor.levels)
    warnings.filterwarnings("ignore", re.escape(f"The levels of '{name}' are declared"))  # this order is meant


def check_order(frame: Any, name: str, option: str) -> None:
    """A file's own order, such as 1 = yes and 2 = no, may or may not say which level counts."""
    from covadjust.formula.conversion import convert
    from covadjust.formula.levels import is_reversed
    from covadjust.formula.values import as_factor

    if frame[name].dtype == "category" and is_reversed(levels := as_factor(convert(frame[name], name)).used_levels()):
        raise InputError(
            f"The file orders the levels of '{name}' as {listing(levels)}, so '{levels[1]}' would be the {option}. "
            f"Say which is: --{option} '{levels[0]}', most likely."
        )
