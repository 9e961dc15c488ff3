"""Formula functions whose last bit, or whose rules for ties, decide which rows go where."""

import numpy as np
import pytest

import covadjust as ca
from covadjust.formula.design import build_design
from covadjust.formula.quantiles import quantiles


@pytest.fixture
def ask(r, tmp_path):
    def call(body, **arguments):
        script = tmp_path / "ask.R"
        script.write_text(f"answer <- function({', '.join(arguments)}) {body}")
        return r.call([script], "answer", arguments).decoded

    return call


@pytest.mark.parametrize("kind", range(1, 10))
def test_quantiles_are_rs_to_the_last_bit(ask, kind):
    x = np.random.default_rng(kind).normal(size=400)
    probs = np.concatenate([np.linspace(0, 1, groups + 1) for groups in (3, 4, 5, 6, 7, 10)])
    body = "unlist(lapply(seq_along(x), function(n) quantile(x[1:n], probs, type = kind, names = FALSE)))"
    ours = np.concatenate([quantiles(x[:n], probs, kind) for n in range(1, len(x) + 1)])
    np.testing.assert_array_equal(ours, ask(body, x=x, probs=probs, kind=kind))


def test_cut_at_quantiles_puts_every_row_where_r_does(ask):
    x = np.random.default_rng(1).normal(size=2000).round(3)
    term = "cut(x, quantile(x, seq(0, 1, 0.1)), include.lowest = TRUE, labels = FALSE)"
    body = f"sapply(30:2000, function(n) {{ x <- x[1:n]; sum({term}) }})"
    ours = [build_design(f"~ 0 + {term}", {"x": x[:n]}).matrix.sum() for n in range(30, 2001)]
    np.testing.assert_array_equal(ours, ask(body, x=x))


def test_cross_validation_finds_the_functions_of_other_packages(r, mixed):
    fit = ca.glm("y ~ rcs(age, 4) + if_else(x > 0, z, 0) + case_when(k > 2 ~ 'a', TRUE ~ 'b') + C(g, sum)", mixed)
    ca.cross_validate(fit, session=r).assert_ok()
