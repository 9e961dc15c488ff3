import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import stats

import covadjust as ca

d = pd.read_csv("d.csv")
v = pd.read_csv("v.csv")
ties = smf.phreg("np.ceil(time / 30) ~ trt + age", d, status=d.dead).fit()
reml = smf.mixedlm("y ~ trt + visit", v, groups=v.pid).fit()
correlation = smf.gee("y ~ visit + b", "pid", v).fit()
yates = stats.chi2_contingency(pd.crosstab(d.trt, d.dead), correction=False)
spread = np.std(d.sbp)
square = smf.ols("sbp ~ age + age**2", d).fit()
extra = smf.ols("time ~ trt + age + sex + sbp", d).fit()
exact = stats.mannwhitneyu([1.1, 2.3, 3.7, 4.2, 9.5], [2.9, 5.1, 6.4, 7.7, 8.8, 10.1], method="asymptotic")
fit = ca.glm("dead ~ trt + age", d, "binomial")
effect = ca.standardize(fit, "trt")
dated = pd.DataFrame({"pid": d.pid, "admit": pd.to_datetime(d.admit)})
share = d.dead[d.trt == 1].mean()
