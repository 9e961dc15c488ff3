"""analysis.R with covadjust: the formulas stay as they are."""

import numpy as np
import pandas as pd

import covadjust as ca

d = ca.read("cohort.csv")
d["grade"] = pd.Categorical(d["grade"], ["low", "mid", "high"], ordered=True)

fit_ps = ca.glm("treated ~ age + I(age^2) + scale(bmi) + factor(site) + diet", d, "binomial")
ps = fit_ps.fittedvalues
w = np.where(d["treated"] == 1, 1 / ps, 1 / (1 - ps))
fit_ipw = ca.glm("stroke ~ treated", d, "quasibinomial", weights=w)

fit_stroke = ca.glm("stroke ~ treated + grade + age", d, "binomial")
ci_stroke = fit_stroke.conf_int()

fit_falls = ca.glm("falls ~ treated + offset(log(years))", d, "poisson")

fit_cost = ca.glm("cost ~ treated + ns(age, 3)", d, weights="visits")
fit_plain = ca.glm("cost ~ treated + I(1 - treated) + bmi", d)
fit_robust = ca.glm("cost ~ treated + bmi", d)
se_robust = fit_robust.robust().bse

fit_firth = ca.firth("stroke ~ marker + treated", d)
se_firth = fit_firth.bse

boot_cost = ca.bootstrap(lambda d: d.groupby("treated")["cost"].mean().diff().iloc[1], d, 199, seed=ca.RRandom(1))
ci_boot = boot_cost.conf_int(method="percentile-boot")
