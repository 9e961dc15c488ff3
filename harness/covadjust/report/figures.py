"""A figure as SVG."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np


def as_svg(draw: Callable[[], Any]) -> bytes:
    """The same bytes each time. Text stays text, so the browser's fonts serve for any script."""
    from matplotlib import pyplot, rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "covadjust"}), pyplot.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = np.ravel(draw())[0].figure, io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        pyplot.close(figure)
    return svg.getvalue()
