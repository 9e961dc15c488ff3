"""Formulas against `model.matrix`, on the data and on new data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covadjust.formula.design import build_design
from covadjust.formula.table import Table
from covadjust.parity.case import Case

_FORMULAS = {
    "sum": "y ~ x + z",
    "star": "y ~ x * g * h",
    "colon": "y ~ x:g + h:z",
    "variable-order": "y ~ x:h + g*h",
    "cells": "y ~ g:h",
    "nested": "y ~ g / h / x",
    "nested-sum": "y ~ (g + h) / (x + z)",
    "within": "y ~ g + (x + h) %in% g",
    "power": "y ~ (x + g + h + z)^3 - x:g",
    "power-of-one": "y ~ k^2 + I(k^2) + I(k**3)",
    "dot": "y ~ . - answer - id",
    "minus-before-plus": "y ~ x + z - x + x",
    "no-intercept": "y ~ 0 + x + g + h",
    "no-intercept-interaction": "y ~ x:g + x + h:z - 1",
    "no-intercept-logical": "y ~ flag + g - 1",
    "no-intercept-ordered": "y ~ 0 + grade + x",
    "intercept-restored": "y ~ 0 + g + 1",
    "intercept-only": "y ~ 1",
    "marginality": "y ~ x:g + g:h + x:g:h",
    "backticks": "y ~ `body mass` * h + log(`body mass`) + x.base + `z`",
    "logical": "y ~ flag * x + I(z > 0)",
    "ordered": "y ~ grade * x",
    "unused-level": "y ~ site",
    "missing": "y ~ gappy + g",
    "missing-in-removed-term": "y ~ x + gappy - gappy",
    "missing-tests": "y ~ is.na(gappy) + ifelse(is.na(gappy), 0, gappy)",
    "missing-logic": "y ~ I(gappy > 0 | x > 0) + I(gappy < 1 & z > 0)",
    "arithmetic": "y ~ I(x+z) + I(-x^2) + I(x*z/pos) + I(age%%7) + I(age %/% 10) + I(2^-x) + I((x-1)*2)",
    "numbers": "y ~ I(x*100000) + I(z/1e-4) + I(pos*0.000123) + I(k^1.50) + I(age*123456.7) + I(pi*a)",
    "integer-literal": "y ~ I(k*2L) + poly(x, 2L)",
    "comparisons": "y ~ I(k==2) + I(k!=3) + I(age>=50 & !flag) + I(g=='Drug') + I(grade>'mid') + (x<=0)",
    "membership": "y ~ I(k %in% c(1, 3)) + I(g %in% c('Drug', 'none')) + I(age %in% 40:60)",
    "ifelse": "y ~ ifelse(x > 0, x, 0) + ifelse(k < 3, 'few', ifelse(k < 5, 'Some', 'many'))",
    "maths": "y ~ log(pos) + log2(age) + log(k, 10) + log1p(ties) + sqrt(age) + exp(x) + abs(z) + sin(x)",
    "rounding": "y ~ round(x, 2) + round(age, -1) + floor(z) + ceiling(x) + sign(z) + as.integer(x * 3)",
    "parallel": "y ~ pmin(x, z) + pmax(age - 50, 0) + plogis(x) + qnorm(k / 6)",
    "factor": "y ~ factor(k) + as.factor(a) + factor(age %/% 20 * 2.5)",
    "factor-levels": "y ~ factor(k, levels = c(3, 1, 2), labels = c('c', 'a', 'b')) + factor(site)",
    "ordered-call": "y ~ ordered(k) + factor(g, ordered = TRUE)",
    "relevel": "y ~ relevel(g, ref = 'placebo') + relevel(factor(k), '3') + relevel(site, ref = 3)",
    "as-numeric": "y ~ as.numeric(grade) + as.numeric(flag) + as.numeric(as.character(factor(k * 2)))",
    "cut": "y ~ cut(age, c(0, 45, 60.5, Inf)) + cut(x, c(-Inf, 0, 1, 1e5), right = FALSE)",
    "cut-options": "y ~ cut(age, seq(30, 80, by = 25), include.lowest = TRUE, ordered_result = T)",
    "cut-labels": "y ~ cut(z, c(-9, 0, 9), labels = c('low', 'high')) + cut(x, -4:4, labels = FALSE)",
    "scale": "y ~ scale(age) + scale(gappy) + scale(x, scale = FALSE) + scale(pos, center = FALSE)",
    "poly": "y ~ poly(age, 4) + poly(x, degree = 2):h + poly(z, 1)",
    "poly-raw": "y ~ poly(gappy, 3, raw = TRUE)",
    "ns": "y ~ ns(x, df = 4) + splines::ns(age, 2) * h + ns(z)",
    "ns-knots": "y ~ ns(age, knots = c(45, 60), Boundary.knots = c(35, 75))",
    "ns-missing": "y ~ ns(gappy, 3) + ns(x, 3, intercept = TRUE)",
    "ns-tied-knots": "y ~ ns(ties, 5)",
    "bs": "y ~ bs(x) + bs(z, df = 6) + bs(gappy, df = 4, degree = 2)",
    "bs-knots": "y ~ bs(age, knots = 50, degree = 1) + bs(x, 5, Boundary.knots = c(-1, 1))",
    "cbind": "y ~ cbind(x, z) + cbind(k + 1, age^2)",
    "interaction": "y ~ interaction(g, h) + interaction(flag, gappy > 0, sep = '_', lex.order = TRUE, drop = TRUE)",
    "droplevels": "y ~ droplevels(site) + droplevels(grade)",
    "as-logical": "y ~ as.logical(k - 2) + as.logical(ifelse(x > 0, 'true', 'F')) + as.double(grade)",
    "as-date": "y ~ I(age > as.Date('1970-02-20')) + as.Date(ifelse(x > 0, '2020-03-01', '1969-12-25'))",
    "paste": "y ~ paste(h, gappy > 0) + paste(k, flag, sep = '-') + paste0('site', site)",
    "offset": "y ~ x + offset(log(pos)) + offset(gappy)",
}
# Not compared on new data, where R's `model.frame` would work them out afresh: the named difference `formula-state`.
_LEARNT = {
    "factor-labels": "y ~ factor(a, labels = c('no', 'yes')) + factor(k, labels = 'k')",
    "cut-count": "y ~ cut(age, 4) + cut(x * 1000, 3)",
    "cut-quantiles": "y ~ cut(x, quantile(x, 0:4 / 4), include.lowest = TRUE)",
    "summaries": "y ~ I((x - mean(x)) / sd(x)) + I(age > median(age)) + I(gappy - max(gappy, na.rm = TRUE))",
    "add-na": "y ~ addNA(cut(gappy, c(-9, 0, 9))) + addNA(h) + addNA(ifelse(k > 1, z > 0, NA), ifany = TRUE)",
    "quantile-types": "y ~ " + " + ".join(f"I(x - quantile(x, 0.3, type = {kind}))" for kind in range(1, 10)),
    "iqr": "y ~ I(x / IQR(x)) + I(gappy / IQR(gappy, na.rm = TRUE, type = 6))",
    "rank": "y ~ rank(age) + rank(grade) + rank(gappy, na.last = TRUE) + rank(gappy, na.last = FALSE)",
    "rank-ties": "y ~ rank(gappy, 'keep') + "
    + " + ".join(f"rank(k, ties.method = '{ties}')" for ties in ("first", "last", "min", "max")),
    "if-else": "y ~ dplyr::if_else(gappy > 0, 'up', 'down', 'unknown') + dplyr::if_else(x > 0, g, h) + "
    "dplyr::if_else(k > 1, z, NA_real_)",
    "case-when": "y ~ dplyr::case_when(gappy > 1 ~ 'high', gappy > 0 ~ 'mid', TRUE ~ 'low') + "
    "dplyr::case_when(k == 1 ~ x, flag ~ 2, .default = 0) + "
    "dplyr::case_when(age < 50 ~ 'a', age < 70 ~ 'b', TRUE ~ NA_character_)",
    "rcs": "y ~ rms::rcs(x) + rms::rcs(log(age), 3) * h + rms::rcs(gappy, 7) + rms::rcs(z, c(-1, 0, 0.5, 1))",
    "rcs-ties": "y ~ rms::rcs(pmax(x, 0), 4) + rms::rcs(pmin(pmax(z, -1), 1), 5) + rms::rcs(k, 3)",
    "contrasts": "y ~ C(g, sum) * x + C(grade, contr.helmert) + C(h, 'contr.SAS') + C(flag, sum)",
    "contrasts-base": "y ~ C(g, base = 2) + C(grade, treatment) + C(h, contr.treatment(2, base = 2))",
    "contrasts-fewer": "y ~ C(g, poly, 1) + C(grade, sum, how.many = 2) + C(h)",
    "contrasts-no-intercept": "y ~ 0 + C(g, sum) + C(h, helmert):x",
    "scale-squared": "y ~ I(scale(age)^2)",
}


def design_summary(data: Any, formula: str, shown: int = 12, new_rows: list[int] | None = None) -> dict[str, Any]:
    """The Python side of `design_summary` in model.R."""
    design = build_design(formula, data)
    found = {"columns": list(design.names), "terms": ["", *design.term_columns], "rows": len(design.rows)}
    found |= {"matrix": design.matrix[:shown], "squares": np.square(design.matrix).sum(axis=0)}
    if new_rows:
        found["new_matrix"] = design.for_new_data(Table(data.iloc[np.array(new_rows) - 1]))[0]
    return found


def cases() -> Iterator[Case]:
    """One case a formula."""
    for name, formula in (_FORMULAS | _LEARNT).items():
        arguments = {"formula": formula} | ({} if name in _LEARNT else {"new_rows": [20, 41, 77, 160]})
        packages = tuple(package for package in ("dplyr", "rms") if f"{package}::" in formula)
        yield Case(f"formula/{name}", ("model.R",), "design_summary", design_summary, "data/mixed", arguments, packages)
