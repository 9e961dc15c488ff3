"""analysis.R with statsmodels. covadjust supplies only what that lacks: ns(), Firth, profiles and R's draws."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import covadjust as ca

d = pd.read_csv("cohort.csv", keep_default_na=False, na_values=["NA"])
d["grade"] = pd.Categorical(d["grade"], ["low", "mid", "high"], ordered=True)
d["event"] = (d["stroke"] == "yes").astype(int)
binomial = sm.families.Binomial()

fit_ps = smf.glm("treated ~ age + I(age**2) + standardize(bmi, ddof=1) + C(site) + diet", d, family=binomial).fit()
ps = fit_ps.fittedvalues
w = np.where(d["treated"][ps.index] == 1, 1 / ps, 1 / (1 - ps))
fit_ipw = smf.glm("event ~ treated", d.loc[ps.index], family=binomial, var_weights=w).fit(scale="X2")

fit_stroke = smf.glm("event ~ treated + C(grade, Poly) + age", d, family=binomial).fit()
ci_stroke = ca.glm(d["event"], fit_stroke.model.data.orig_exog, "binomial").conf_int()

fit_falls = smf.glm("falls ~ treated", d, family=sm.families.Poisson(), offset=np.log(d["years"])).fit()

spline = ca.glm("cost ~ ns(age, 3)", d).design.matrix[:, 1:]
fit_cost = smf.glm("cost ~ treated + spline", d, var_weights=d["visits"]).fit()
fit_plain = smf.ols("cost ~ treated + bmi", d).fit()
fit_robust = sm.OLS(d["cost"], sm.add_constant(d[["treated", "bmi"]])).fit()
se_robust = fit_robust.HC3_se

fit_firth = ca.firth("event ~ marker + treated", d)
se_firth = fit_firth.bse

rows = ca.RRandom(1).sample(len(d), len(d) * 199, replace=True).reshape(len(d), 199).T - 1
cost, treated = d["cost"].to_numpy(), d["treated"].to_numpy() == 1
boot_cost = np.array([cost[i][treated[i]].mean() - cost[i][~treated[i]].mean() for i in rows])
ci_boot = np.percentile(boot_cost, [2.5, 97.5], method="weibull")
