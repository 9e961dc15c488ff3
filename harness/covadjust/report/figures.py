"""A report's figures as image files."""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_METADATA: dict[str, dict[str, None]] = {"svg": {"Date": None, "Creator": None}, "png": {"Software": None}}


def images(figures: Mapping[str, Callable[[], Any]], form: str) -> dict[str, bytes]:
    """Each as "svg" or "png", the same bytes each time. One that has nothing to show returns None, and is left out."""
    from matplotlib import pyplot, rc_context

    found = {}
    # Text stays text in an SVG, so the browser's fonts serve for any script.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "covadjust"}), pyplot.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for caption, draw in figures.items():
            if (axes := draw()) is None:
                continue
            figure, file = np.ravel(axes)[0].figure, io.BytesIO()
            figure.savefig(file, format=form, metadata=_METADATA[form], dpi=200)
            pyplot.close(figure)
            found[caption] = file.getvalue()
    return found
