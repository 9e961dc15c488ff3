import inspect
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.analysis.methods import METHODS
from covadjust.cli.method_options import OPTIONS
from covadjust.data.shipped import FIXTURES
from covadjust.results.result import Result

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
ROLES = ("event", "a", ["x", "z", "g"])
COMMAND = ("effect", FIXTURES / "data/mixed.csv", "--outcome", "event", "--exposure", "a", "--covariates", "x,z,g")


def quick(method):
    short = {"draws": 50, "chains": 2, "warmup": 20, "thin": 1, "repeats": 3, "seed": 1}
    short |= {} if method.single_effect or method.name == "omega" else {"n_boot": 10}
    return {name: value for name, value in short.items() if name in method.options}


def test_python_and_the_command_have_every_option_of_every_method():
    parameters = inspect.signature(ca.effect).parameters.values()
    in_python = {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY}
    assert in_python == set().union(*(method.options for method in METHODS.values()))
    assert in_python == {"missing"}.union(*OPTIONS.values())


def test_no_estimator_hides_its_arguments_and_every_result_is_exported():
    for method in METHODS.values():
        signature = inspect.signature(method.function)
        assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in signature.parameters.values())
        returned = getattr(signature.return_annotation, "__args__", [signature.return_annotation])
        assert all(issubclass(kind, Result) and getattr(ca, kind.__name__) is kind for kind in returned)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_method_takes_what_its_row_says(method, mixed):
    exposures = {"two levels": ("a", None), "more levels": ("g", ["control", "Drug"]), "dose": ("age", [40, 60])}
    outcomes = {"continuous": ("y", {}), "binary": ("event", {}), "count": ("count", {"family": "poisson"})}
    outcomes["time to event"] = "Surv(pos, event)", {"horizon": 1}
    calls = [("event", "a", {"estimand": name} if "estimand" in method.options else {}) for name in method.estimands]
    calls += [(outcomes[kind][0], "a", outcomes[kind][1]) for kind in method.outcomes]
    for exposure, values in map(exposures.get, method.exposures):
        calls.append(("y", exposure, {"values": values} if "values" in method.options else {}))
    for outcome, exposure, options in calls:
        options = options | ({"replace": True} if method.name == "match" else {})  # the controls are few
        result = ca.effect(mixed, outcome, exposure, ["x", "z"], method.name, **quick(method), **options)
        assert isinstance(result, ca.Effect) == method.single_effect
        if method.single_effect:
            lower, upper = result.conf_int().loc["RD"]
            assert lower < result.tidy().loc["RD", "estimate"] < upper
    for kind in exposures.keys() - set(method.exposures):
        with pytest.raises(ca.InputError, match=f"'{exposures[kind][0]}'"):
            ca.effect(mixed, "y", exposures[kind][0], ["x", "z"], method.name, **quick(method))


def test_the_docs_table_is_the_table_of_methods():
    page = (Path(__file__).parents[3] / "docs/choosing.md").read_text("utf-8")
    for method in METHODS.values():
        cells = [", ".join(kinds) or "none" for kinds in (method.exposures, method.outcomes, method.estimands)]
        assert f"| `{method.name}` | {' | '.join(cells)} |" in page


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--estimand att --cluster id --model glm", {"estimand": "ATT", "cluster": "id", "model": "glm"}),
        (
            "--method aipw --by-arm --variance plain --outcome-covariates x,z",
            {"method": "aipw", "by_arm": True, "variance": "plain", "outcome_covariates": ["x", "z"]},
        ),
        ("--method bac --keep age --max-size 1", {"method": "bac", "keep": ["age"], "max_size": 1}),
        ("--method standardize,ipw,tmle", {"method": ["standardize", "ipw", "tmle"]}),
    ],
)
def test_the_command_prints_what_the_function_returns(cli, mixed, words, options):
    status, out, err = cli(*COMMAND, *words.split(), "--format", "csv")
    assert status == 0, err
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out), index_col=0), ca.effect(mixed, *ROLES, **options).tidy())


def test_a_list_gives_each_methods_own_row(mixed, cli, tmp_path):
    table = ca.effect(mixed, *ROLES, method=["ipw", "psa"], trim=0.3).tidy(measure="RR")
    for name, own in {"ipw": ca.ipw(mixed, *ROLES, trim=0.3), "psa": ca.psa(mixed, *ROLES)}.items():
        np.testing.assert_allclose(table.loc[name], own.tidy().loc["RR", table.columns])
    assert cli(*COMMAND, "--method", "standardize,tmle", "--report", tmp_path / "out.html")[0] == 0
    assert "van der Laan MJ" in (tmp_path / "out.html").read_text("utf-8")


def test_a_dot_leaves_out_the_outcome_of_a_method_that_has_none(mixed):
    assert ca.effect(mixed[["y", "a", "x"]], "y", "a", ".", "balance").tidy().index.tolist() == ["x"]


@pytest.mark.parametrize("method", ["standardize", "ipw", "tmle", "bac", "psa"])
def test_covariates_by_value_are_those_values(mixed, method):
    reordered = mixed[["x", "z", "g"]][::-1].reset_index(drop=True)
    for names in (["x", "z"], ["x", "z", "g"]):
        expected = ca.effect(mixed.assign(**reordered), "event", "a", names, method).tidy()
        np.testing.assert_allclose(ca.effect(mixed, "event", "a", reordered[names], method).tidy(), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trim": 0.1}, "trim does not apply to method standardize, only to ipw, aipw, tmle"),
        ({"method": "iptw"}, "Choose from 'standardize'"),
        ({"method": ["ipw", "backward"]}, "Run it alone"),
        ({"method": ["ipw", "psa"], "estimand": "ATT"}, "psa does not take estimand"),
        ({"model": "flic", "family": "gaussian"}, "needs a binary outcome"),
    ],
)
def test_bad_input_is_named(mixed, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.effect(mixed, *ROLES, **options)
