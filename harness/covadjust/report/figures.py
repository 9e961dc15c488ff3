"""The figures of a report, as SVG."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covadjust.report.analysis import Analysis

Figures = dict[str, Callable[[], Any]]  # by caption

_OF_ESTIMATES = {
    "plot_bootstrap": "The bootstrap replicates under the full model, and with selection repeated.",
    "plot_inclusion": "How often, or how probably, each covariate is in the outcome model.",
    "plot_estimates": "The estimates of the distinct outcome models, each counted once.",
    "plot_models": "The estimates of the most probable outcome models.",
    "plot_scores": "Each row's score by the two analyses.",
    "plot_trace": "The Markov chains. They should overlap, and show no trend.",
}
_OF_WEIGHTS = {
    "plot_overlap": "Propensity scores by arm. Where one arm has no rows, the estimate rests on the models alone.",
    "plot_weights": "Weights by arm. A few large ones make the estimate unstable.",
}


def _offered(result: Any, captions: dict[str, str]) -> Figures:
    exact = getattr(result, "method", "") == "exact"  # BAC then has no chains
    names = [name for name in captions if hasattr(result, name) and not (exact and name == "plot_trace")]
    return {captions[name]: getattr(result, name) for name in names}


def of_estimates(analysis: Analysis) -> Figures:
    """The estimates, and whatever shows how they came about."""
    result = analysis.result
    if analysis.method == "balance":
        return {}
    if analysis.method == "omega":
        return {
            "The criterion at each ω.": result.plot,
            "The estimate at each ω.": partial(result.grid.plot, analysis.alpha),
        }
    figures = {"The estimates with their limits.": partial(result.plot, **analysis.shown)}
    if hasattr(result, "means") and any(row.startswith("RR") for row in result.tidy().index):
        figures = {
            f"The {words} with its limits.": partial(result.plot, measure, **analysis.shown)
            for measure, words in (("RD", "difference"), ("RR", "ratio"))
        }
    if hasattr(result, "contrasts") and result.bootstrap is not None:
        figures["The bootstrap replicates of the difference."] = partial(
            result.bootstrap.plot, result.contrasts.names[0]
        )
    if getattr(result, "propensity", None) is not None:
        return figures | {"The Markov chains of the scores' model, which should overlap.": result.propensity.plot_trace}
    return figures | _offered(result, _OF_ESTIMATES)


def of_balance(analysis: Analysis) -> Figures:
    """The balance check, and any scores and weights."""
    check = analysis.balance
    if hasattr(check, "spread"):
        return {
            f"Balance with respect to the {respect}. The nearer to 0, the less a covariate can confound.": partial(
                check.plot, respect
            )
            for respect in ("treatment", "outcome")
        }
    love = {} if check is None else {"Standardised mean differences. The dotted lines are at 0.1.": check.plot}
    return love | _offered(analysis.result, _OF_WEIGHTS)


def as_svg(draw: Callable[[], Any]) -> bytes:
    """The same bytes each time. Text stays text, so the browser's fonts serve for any script."""
    from matplotlib import pyplot, rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "covadjust"}), pyplot.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = np.ravel(draw())[0].figure, io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        pyplot.close(figure)
    return svg.getvalue()
