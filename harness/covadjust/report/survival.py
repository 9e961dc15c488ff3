"""The tables and figures of an effect on a time to an event."""

from functools import partial

from covadjust.effects.match import MatchedEffect
from covadjust.effects.survival.pooled import PooledSurvivalEffect
from covadjust.effects.survival.result import SurvivalEffect
from covadjust.effects.weighted import WeightedEffect
from covadjust.imputation.pooled_effect import PooledEffect
from covadjust.inference.effect import Effect
from covadjust.plots.survival import round_times
from covadjust.report.analysis import Analysis
from covadjust.report.by_class import contents_of
from covadjust.report.contents import ESTIMATES, Contents
from covadjust.results.result import Summary


def _curves(result: SurvivalEffect | PooledSurvivalEffect, alpha: float) -> Summary:
    times = [*round_times(result.horizon)[1:], result.horizon]
    note = "The estimate is the adjusted risk. Limits hold for each time by itself. at_risk counts rows, unweighted."
    return Summary("Adjusted risks over time", result.curves(times, alpha).set_index("level"), (note,))


@contents_of.register
def _survival(result: SurvivalEffect | PooledSurvivalEffect, analysis: Analysis) -> Contents:
    other_kind = next(
        kind for kind in (PooledEffect, MatchedEffect, WeightedEffect, Effect) if isinstance(result, kind)
    )
    contents = contents_of.dispatch(other_kind)(result, analysis)
    caption = "The risk over time if all had each level of the exposure, with the numbers at risk."
    contents.add_figure(caption, partial(result.plot_curves, analysis.alpha), ESTIMATES)
    contents.add_summary("curves", partial(_curves, result, analysis.alpha))
    what = "without the event" if result.cause is None else f"lost to '{result.cause}'"
    title = f"Mean time {what}, up to time {result.horizon:g}"
    contents.add_table("restricted-means", title, partial(result.restricted_means, analysis.alpha))
    return contents
