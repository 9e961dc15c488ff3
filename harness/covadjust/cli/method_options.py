"""The options of `covadjust effect` that go to the method: those of `ca.effect`, as text on a command line."""

import inspect
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from covadjust.cli.reading import read_draws
from covadjust.cli.sampling import PANEL
from covadjust.errors import InputError

# By the panel of --help that shows them: each option's type and help.
OPTIONS: dict[str, dict[str, tuple[Any, str]]] = {
    "Model": {
        "estimand": (str, "ATE (the default), ATT or ATC; for ipw, bayes-ipw and balance also overlap."),
        "by": (str, "A column or an expression: the effect in each subgroup, and the test of interaction."),
        "subset": (str, "Keep the rows where an expression is true, such as 'age >= 40'."),
        "family": (str, "gaussian, binomial or poisson; by default from the outcome."),
        "model": (
            str,
            "The outcome model: glm, firth, flic or flac; by default glm, or flic where events are few. "
            "For scores and bayes-ipw: horseshoe (the default), student_t or bart.",
        ),
        "values": (str, "The exposure's levels or doses to compare, as reference,other."),
        "dose_df": (int, "The degrees of freedom of a dose's curve; 1 is a line."),
        "person_time": (str, "A column of time at risk. The outcome then counts events, and the means are rates."),
        "outcome_covariates": (list[str], "For aipw and tmle: the outcome model's own covariates."),
        "by_arm": (bool, "Let the effect vary. For standardize and psa the default is to, if the counts allow."),
    },
    PANEL: {
        "imputations": (int, "With --missing impute, the number of imputed sets: 20."),
    },
    "Time to an event": {
        "horizon": (float, "For the outcome 'Surv(time, event)': the time by which risks are compared."),
        "cause": (str, "The event of interest, if others compete with it."),
        "censoring_covariates": (list[str], "For ipw and aipw: what censoring depends on; '1' for the arm alone."),
    },
    "Selection and BAC": {
        "keep": (list[str], "Covariates that every model holds."),
        "criterion": (str, "p (the default), aic or bic. For omega: cvm (the default), cv or bootstrap."),
        "stay": (float, "The p-value below which a term stays: 0.157."),
        "tau": (float, "Augment elimination with this change in estimate."),
        "passive": (list[str], "The terms whose change --tau watches; by default all."),
        "omega": (str, "One or more values from 1 to inf, the default."),
        "min_size": (int, "The fewest candidates in one of BAC's models."),
        "max_size": (int, "The most."),
        "search": (str, "How BAC sums over its models: auto (the default), exact or mcmc."),
        "repeats": (int, "For omega: the number of splits: 100."),
        "redo_posterior": (bool, "For strategies: find the posterior again in each replicate."),
    },
    "Weighting": {
        "propensity": (
            str,
            "glm (the default), entropy, firth, bac, or a column of scores. For aipw and tmle also forest or boosting.",
        ),
        "outcome_model": (str, "For aipw and tmle: glm (the default), forest or boosting."),
        "folds": (str, "For a forest or boosting: the number of folds to cross-fit in (5), or a column of folds."),
        "weights": (str, "For balance: a column of your own weights."),
        "trim": (str, "Drop rows with scores outside t to 1 - t, or low,high."),
        "truncate": (str, "Move such scores to the bounds instead."),
        "target_weights": (bool, "For tmle: put the weights in the fit (the default), or in its covariate."),
        "bounds": (str, "For tmle: wide (the default), or the observed range of the outcome, as in R."),
    },
    "Matching": {
        "ratio": (int, "The number of controls for each exposed row: 1."),
        "caliper": (float, "The greatest distance of a match, in standard deviations of the score."),
        "replace": (bool, "Let a control serve again."),
        "exact": (list[str], "Columns in which a match must be equal."),
        "correct_bias": (bool, "Take off the bias that unequal scores leave. By default the limits are widened."),
    },
    "Bayesian scores and weighting": {
        "prior_scale": (float, "Of the horseshoe (1), the t (3) or BART (1.5)."),
        "trees": (int, "BART's number of trees: 200."),
        "scores": (Path, "A file of your own scores, with a column for each draw."),
        "integrate": (bool, "Pool over the draws (the default), or use their mean."),
        "size": (str, "An arm's size: kish (the default), or arm as published."),
        "debias": (bool, "Be doubly robust; for bpsa, use the Bayesian bootstrap. Both are the default."),
    },
    "Regression on the score": {
        "adjust": (str, "For psa: spline (the default) or quintiles."),
        "feedback": (bool, "For bpsa: let the outcome shape the score, which can bias."),
        "prior": (str, "For bpsa without its bootstrap: paper (the default), wide or uniform."),
        "rescale": (bool, "For bpsa: scale covariates for the priors (the default)."),
    },
    "Markov chains": {
        "chains": (int, "The number of chains: 4."),
        "draws": (int, "Draws from each: 1,000."),
        "warmup": (int, "Iterations to discard first."),
        "thin": (int, "Iterations a draw; by default more if chains disagree."),
    },
    "Intervals": {
        "variance": (str, "robust (the default); or model, as in R; for ipw, aipw and tmle, stacked or plain."),
        "cluster": (str, "A column of clusters."),
        "n_boot": (int, "The number of bootstrap replicates."),
        "strata": (str, "A column to resample within."),
        "indices": (Path, "A file of your own replicates: a column for each, of row numbers from 0."),
        "seed": (int, "Makes random results repeatable."),
    },
    "Running": {
        "n_jobs": (int, "Workers to use; -1 for all cores."),
        "backend": (str, "threads (the default) or processes."),
        "progress": (bool, "Show a bar; by default only on a terminal."),
    },
}
TERM_OPTIONS = ("keep", "passive", "outcome_covariates", "censoring_covariates", "exact")
COLUMN_OPTIONS = ("strata", "cluster", "propensity", "weights", "by", "subset", "person_time", "folds")
_NUMBER_OPTIONS = ("omega", "trim", "truncate")


def flag(name: str) -> str:
    """An option as it is typed."""
    return f"--{name.replace('_', '-')}"


def with_method_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the `OPTIONS` in place of the command's `**given`."""
    signature = inspect.signature(command)
    *parameters, _ = signature.parameters.values()
    for panel, options in OPTIONS.items():
        for name, (kind, text) in options.items():
            annotation = Annotated[kind | None, Option(help=text, rich_help_panel=panel, show_default=False)]  # type: ignore[valid-type]
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def _split(item: str) -> list[str]:
    """At each comma that is outside all parentheses, quotes and backticks."""
    parts, depth, open_quote = [""], 0, ""
    for character in item:
        if open_quote:
            if character == open_quote:
                open_quote = ""
        elif character in "`\"'":
            open_quote = character
        elif character in "()":
            depth += 1 if character == "(" else -1
        elif character == "," and depth == 0:
            parts.append("")
            continue
        parts[-1] += character
    return parts


def split_list(items: list[str], columns: Container[str] = ()) -> list[str]:
    """Items may also be joined by commas. A column's name stays whole."""
    parts = [part for item in items for part in ([item] if item in columns else _split(item))]
    return [part.strip() for part in parts if part.strip()]


def _numbers(text: str, name: str) -> float | list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{flag(name)} takes numbers, joined by commas; got '{text}'.") from None
    return values[0] if len(values) == 1 else values


def parsed(given: Mapping[str, Any], frame: Any) -> dict[str, Any]:
    """The options as `ca.effect` takes them."""
    from covadjust.data.files import read

    options = dict(given)
    for name, value in given.items():
        if name in _NUMBER_OPTIONS:
            options[name] = _numbers(value, name)
        elif name in TERM_OPTIONS:
            options[name] = split_list(value, frame.columns)
        elif name == "values":
            options[name] = split_list([value])
        elif name == "folds" and value.isdecimal():
            options[name] = int(value)
        elif name == "model":
            options[name] = value.lower().replace("-", "_")
        elif name == "scores":
            options[name] = read_draws(value, len(frame))
        elif name == "indices":
            options[name] = read(value).to_numpy().T
    return options
