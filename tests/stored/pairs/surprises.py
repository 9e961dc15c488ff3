"""The first few have a default that would surprise an R user. The rest are as in R."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from lifelines import CoxPHFitter, KaplanMeierFitter
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression

import covadjust as ca

d = pd.read_csv("d.csv")
v = pd.read_csv("v.csv")
d["died"] = np.where(d.dead == 1, "yes", "no")
ridge = LogisticRegression().fit(d[["trt", "age"]], d.dead)
flipped = smf.glm("died ~ trt + age", d, family=sm.families.Binomial()).fit()
caret = smf.ols("sbp ~ age + I(age ^ 2)", d).fit()
unweighted = smf.ols("sbp ~ trt", d, weights=d.time).fit()
origin = sm.OLS(d.sbp, d[["age"]]).fit()
ties = smf.phreg("np.ceil(time / 30) ~ trt + age", d, status=d.dead).fit()
pooled = stats.ttest_ind(d.sbp[d.trt == 0], d.sbp[d.trt == 1])
robust = CoxPHFitter().fit(d.assign(month=d.time // 30), "month", "dead", formula="age", robust=True)
counted = smf.glm("sbp ~ trt", d, freq_weights=d.age / 50).fit(cov_type="HC0")
balanced = LogisticRegression(C=np.inf, class_weight="balanced").fit(d[["trt"]], d.dead)

line = LinearRegression().fit(d[["trt", "age"]], d.sbp)
logit = smf.logit("dead ~ trt + site", d).fit(disp=0)
rate = smf.glm("dead ~ trt", d, family=sm.families.Poisson(), exposure=d.time).fit(cov_type="HC0")
clustered = smf.ols("y ~ trt + visit", v).fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(v.pid)[0]})
gee = smf.gee("b ~ trt + visit", "pid", v, family=sm.families.Binomial()).fit()
mixed = smf.mixedlm("y ~ trt + visit", v, groups=v.pid).fit()
nominal = smf.mnlogit("code ~ trt", d.assign(code=pd.factorize(d.site)[0])).fit(disp=0)
cox = CoxPHFitter().fit(d, "time", "dead", formula="trt + age", strata=["sex"])
curve = KaplanMeierFitter().fit(d.time, d.dead)
table = stats.chi2_contingency(pd.crosstab(d.trt, d.dead))
coin = stats.binomtest(3, 10)
firth = ca.firth("dead ~ trt + age", d)
effect = ca.ipw(d, "dead", "trt", ["age", "sex"])
