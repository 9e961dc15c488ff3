"""Ways in which a difference could pass, or a right port fail, on runs that are built without R."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import covadjust as ca
from covadjust.ports.adapters.conversion import from_python, namespace
from covadjust.ports.capture.written import written_tables
from covadjust.ports.findings import AGREES, UNCHECKED, Finding, explained, unexplained
from covadjust.ports.judging import judge
from covadjust.ports.records import MORE_PRINTED, Capture, FitRecord, HypothesisTest, Several, Variables
from covadjust.ports.refitting.remaking import of_place
from covadjust.ports.settings import Settings


def printing(*lines, code="cat(x)"):
    """A run with one line that both sides share, and one place that prints `lines`."""
    run = Variables()
    run.captures = [
        Capture("printed", "line 1", "cat(m)", ["mean 1.2345"]),
        Capture("printed", "line 2", code, [*lines]),
    ]
    return run


@pytest.mark.parametrize(
    ("r", "python"),
    [
        ("Secondary outcome: 1.756", "Secondary outcome: 0.409"),
        ("Seroconversion 0.3125", "Seroconversion 0.6875"),
        ("45.25% took aspirin", "54.75% took aspirin"),
        ("OR 0.85", "OR 0.58"),
        ("Deaths: 42", "Deaths: 43"),
    ],
)
def test_a_printed_line_is_compared_whatever_its_words_and_digits(r, python):
    assert judge(printing(r), printing(r), Settings()).status == 0
    assert [finding.verdict for finding in judge(printing(r), printing(python), Settings()).findings] == [
        "differs",
        "agrees",
    ]


@pytest.mark.parametrize(
    ("r", "python"),
    [
        (printing("Table 2", code='cat("Table 2")'), printing("Table 1")),
        (printing("Fold 1", "Fold 2"), printing("Fold 0", "Fold 1")),
        (printing("It took 1.234 seconds"), printing("It took 0.321 seconds")),
    ],
)
def test_headings_counters_and_timings_are_no_values(r, python):
    assert judge(r, python, Settings()).ok


def test_what_is_printed_past_the_limit_is_unchecked():
    assert judge(printing("risk 0.3125", MORE_PRINTED), printing("risk 0.3125"), Settings()).status == 1


@pytest.mark.parametrize(
    ("name", "r", "right", "wrong"),
    [
        ("ate.csv", "0.25\n", "2.5e-01\n", "0.75\n"),
        ("ate.csv", '"ate",0.25\n', "ate,0.25\n", "ate,0.75\n"),
        ("counts.csv", "12,30\n7,41\n", "0,1\n12,30\n7,41\n", "13,29\n7,41\n"),
        ("limits.dat", "0.125 0.5 \n0.25 0.75 \n", "0.125 0.5\n0.25 0.75\n", "0.375 0.5\n0.25 0.75\n"),
        ("doses.csv", '"","0.5","2"\n"F",3,4\n"M",5,6\n', "sex,0.5,2\nM,5,6\nF,3,4\n", "sex,0.5,2\nF,5,6\nM,3,4\n"),
    ],
)
def test_the_first_line_of_a_file_without_headings_is_compared(tmp_path, name, r, right, wrong):
    def writing(text):
        (tmp_path / name).write_text(text)
        run = Variables()
        run.captures = written_tables({tmp_path / name: "line 1"}, 0, tmp_path)
        return run

    assert [judge(writing(r), writing(text), Settings()).status for text in (right, wrong)] == [0, 1]


def test_text_differs_by_its_decimal_points():
    assert not ca.compare(["1.25 (1.10 to 1.42)", "none"], ["12.5 (11.0 to 14.2)", "none"]).ok
    assert ca.compare(["dose0.5", "age"], ["C(dose)[T.0.5]", "age"]).ok


@pytest.mark.parametrize("groups", [["F", "M"], [0, 1]])
@pytest.mark.parametrize("as_index", [True, False])
def test_estimates_by_group_must_be_those_of_their_groups(groups, as_index):
    r = namespace({"means": FitRecord(list(map(str, groups)), np.array([1.25, 2.5]), np.ones(2) / 3)})

    def port(labels):
        table = pd.DataFrame({"sex": labels, "estimate": [1.25, 2.5], "se": 1 / 3})
        return {"other_name": table.set_index("sex") if as_index else table.astype({"sex": str})}

    assert ca.compare(r, port(groups)).ok
    assert ca.compare(r, port(groups[::-1])).findings[0].cause == "swapped-arms"


def test_the_tests_of_a_table_must_be_those_of_their_terms():
    def table(*terms):
        return Several(HypothesisTest(f"test of {term}", p) for term, p in zip(terms, [0.01, 0.4], strict=True))

    assert ca.compare(table("age", "sex"), table("age", "C(sex)")).ok
    assert ca.compare(table("age", "sex"), table("C(sex)", "age")).findings[0].cause == "swapped-arms"


def test_a_one_sided_p_value_may_be_worked_out_from_the_two_sided_test():
    test = stats.chi2_contingency([[200, 23539], [182, 22406]])
    r = namespace({"test": HypothesisTest("2-sample test", test.pvalue / 2, test.statistic)})

    def port(p):
        run = namespace({"test": test})
        run.captures.append(Capture("printed", "line 2", values=[f"one-sided {p:.4f}"]))
        return judge(r, run, Settings())

    assert [port(p).status for p in (test.pvalue / 2, 1 - test.pvalue / 2, test.pvalue)] == [0, 1, 1]


def test_errors_that_lag_do_not_excuse_other_estimates(mixed):
    fit = ca.glm("event ~ x + a", mixed, "binomial")
    table = fit.tidy()[["estimate", "se"]]
    r = Variables(
        fit=from_python(fit), table=table.assign(se=table.se * [1.00021, 1.00013, 0.99983])
    ).capture_variables()
    assert ca.compare(r, {"fit": fit, "table": table}).ok
    assert not ca.compare(r, {"fit": fit, "table": table * [1.005, 1]}).ok


def test_an_accepted_cause_hides_no_other_finding_of_its_place():
    accepted, place = explained("separation", ""), Capture("result", "line 1")
    for other in (unexplained("errors", ""), Finding(UNCHECKED)):
        assert of_place(place, [accepted, other], {"separation"}).cause == other.cause
    place.tally[0] = 3
    assert of_place(place, [accepted, Finding(AGREES)], {"separation"}).verdict == UNCHECKED
