"""The covadjust calls that may give one of R's models: first from its formula, then from the columns that R built."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from covadjust.ports.records import FitRecord
from covadjust.ports.refitting.calls import Data, PythonCall

Specification = dict[str, Any]  # as r_reference/capture/specifications.R sends it
_DEFAULT_LINKS = {"gaussian": "identity", "Gamma": "inverse", "poisson": "log", "quasipoisson": "log"}
_SURVEY_COLUMNS = ("survey_weight", "survey_stratum", "survey_psu")
_LONELY = {"certainty": "remove", "remove": "remove", "adjust": "adjust", "average": "average"}


def data_of(frame: pd.DataFrame, specification: Specification, note: str = "", is_shared: bool = True) -> Data:
    """With what the specification says of where it came from."""
    name = specification.get("data_name") or ""
    return Data(frame, name, specification["inputs"], specification["statement"], note, is_shared)


def _in_survey(data: Data, survey: dict[str, Any]) -> PythonCall:
    """R drops the rows outside a domain, but remembers their clusters. Each such cluster gets one empty row."""
    design = pd.DataFrame({name: survey[name.removeprefix("survey_")] for name in _SURVEY_COLUMNS})
    design["survey_psu"] = design.groupby(["survey_stratum", "survey_psu"]).ngroup()
    strata = design.assign(sampled=survey["psus_in_stratum"]).groupby("survey_stratum")
    absent = strata["sampled"].first() - strata["survey_psu"].nunique()
    empty = pd.DataFrame({"survey_weight": 1.0, "survey_stratum": absent.index.repeat(absent)})
    empty["survey_psu"] = len(design) + np.arange(len(empty))

    options = {"weights": "survey_weight"}
    if survey.get("population") is not None:
        design["survey_population"] = survey["population"]
        populations = design.groupby("survey_stratum")["survey_population"].first()
        empty["survey_population"] = empty["survey_stratum"].map(populations)
        options["population"] = "survey_population"

    data.frame = pd.concat([data.frame, design], axis=1)
    data.is_shared = False
    if len(empty):
        data.frame = pd.concat([data.frame, empty], ignore_index=True)
        data.note += f" Its last {len(empty):,} rows are empty, and stand for the sampling units outside this model."
    if len(absent) > 1:
        options["strata"] = "survey_stratum"
    if data.frame["survey_psu"].duplicated().any():
        options["cluster"] = "survey_psu"
    if survey.get("lonely") in _LONELY and (strata["sampled"].first() == 1).any():
        options["lonely"] = _LONELY[survey["lonely"]]
    return PythonCall("ca.survey", (data,), options)


def _glm(record: FitRecord, formula: str, data: Any, options: dict[str, Any], robust: str | None) -> PythonCall:
    cluster = options.pop("cluster", None)
    family = record.family or "gaussian"
    if record.link and record.link != _DEFAULT_LINKS.get(family, "logit"):
        options = {"link": record.link} | options
    fit = PythonCall("ca.glm", (formula, data) if family == "gaussian" else (formula, data, family), options)
    if record.method == "gee":
        has_clusters = cluster and data.frame[cluster].duplicated().any()
        return PythonCall("robust", ("HC0",), {"cluster": cluster} if has_clusters else {}, fit)
    return PythonCall("robust", (robust,), on=fit) if robust and robust.startswith("HC") else fit


def _call(record: Any, specification: Specification, formula: str, table: Data, columns: dict[str, Any]) -> PythonCall:
    """`columns` names those of the weights, the offset and the clusters."""
    survey = specification.get("survey")
    data = _in_survey(table, survey) if survey else table
    options = {name: columns[name] for name in ("weights", "offset", "cluster") if columns.get(name)}
    match specification["method"]:
        case "curves":
            return PythonCall("ca.kaplan_meier", (formula, data), options)
        case "log-rank":
            rho = {"rho": specification["rho"]} if specification.get("rho") else {}
            return PythonCall("log_rank", (), rho, PythonCall("ca.kaplan_meier", (formula, data)))
        case "multinomial":
            return PythonCall("ca.multinomial", (formula, data), options)
        case "cox":
            is_robust = specification.get("robust") is not None
            if not is_robust:
                options.pop("cluster", None)
            if not survey and "cluster" not in options and (is_robust or "weights" in options):
                options["robust"] = is_robust
            if record.options.get("ties") == "breslow":  # "exact" is Efron's where no events tie, as in clogit
                options["ties"] = "breslow"
            return PythonCall("ca.cox", (formula, data), options)
        case "firth" if record.method != "glm":
            return PythonCall(f"ca.{record.method}", (formula, data), options)
    return _glm(record, formula, data, options, specification.get("robust"))


def _from_design(record: FitRecord, specification: Specification) -> PythonCall | None:
    rows, beside = record.rows, specification.get("beside") or {}
    if rows is None:
        return None
    terms = {name: column for name, column in zip(record.names, rows.x.T, strict=True) if name != "(Intercept)"}
    right = "."  # the columns' names hold the data's levels, which stay out of the code
    columns: dict[str, Any] = {"outcome": rows.y}
    left = "outcome"
    if record.method == "cox":
        if beside.get("times") is None:
            return None
        times = np.reshape(beside["times"], (np.shape(beside["times"])[0], -1))
        columns |= dict(zip(["start", "stop"][-times.shape[1] :], times.T, strict=True))
        left = f"Surv({', '.join([*list(columns)[1:], 'outcome'])})"
    elif "(Intercept)" not in record.names:
        right = "0 + ."
    if beside.get("strata") is not None:
        columns["stratum"] = beside["strata"]
        right += " - stratum + strata(stratum)"
    arguments = {"cluster": beside.get("cluster")}
    if np.any(rows.w != 1) and not specification.get("survey"):
        arguments["weights"] = rows.w
    if rows.offset.any():
        arguments["offset"] = rows.offset
    arguments = {name: values for name, values in arguments.items() if values is not None}
    columns |= arguments
    left_out = list(arguments)
    if survey := specification.get("survey"):
        left_out += [*_SURVEY_COLUMNS, *(["survey_population"] if survey.get("population") is not None else [])]
    right += "".join(f" - {name}" for name in left_out)
    if columns.keys() & terms.keys() or any(len(values) != len(rows.y) for values in columns.values()):
        return None
    note = "These are the columns of R's model matrix, since covadjust's formulas do not give them."
    data = data_of(pd.DataFrame(columns | terms), specification, note, is_shared=False)
    return _call(record, specification, f"{left} ~ {right}", data, {name: name for name in arguments})


def model_calls(record: Any, specification: Specification) -> Iterator[PythonCall]:
    """The most readable first."""
    if written := specification.get("written"):
        subset = written.get("subset")
        note = f"These are the rows where {subset}." if subset else ""
        data = data_of(written["data"], specification, note, is_shared=not subset)
        yield _call(record, specification, written["formula"], data, written)
    if isinstance(record, FitRecord) and (call := _from_design(record, specification)):
        yield call


def derived_calls(models: list[PythonCall], specification: Specification) -> Iterator[PythonCall]:
    """Ways to test, or to draw estimates from, fits that were made again. R's numbers tell which was meant."""
    first = models[0]
    for test in ({}, {"test": "LRT"}, {"test": "F"}):
        yield PythonCall("ca.anova", tuple(models), test)
        if len(models) == 1:
            yield PythonCall("ca.drop1", (first,), test)
    if first.function == "ca.cox":
        yield PythonCall("proportional_hazards", on=first)
    if first.function == "ca.glm":
        for kind in ("HC3", "HC0", "HC1", "HC2"):
            yield PythonCall("robust", (kind,), on=first)
        for term in specification.get("terms") or []:
            yield PythonCall("ca.standardize", (first, term), {"variance": "model"})
