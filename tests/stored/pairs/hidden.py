import pandas as pd
import statsmodels.formula.api as smf

import covadjust as ca

d = pd.read_csv("d.csv")
pasted = smf.ols("sbp ~ trt", d).fit()
from_r = pd.DataFrame({"estimate": [98.69106, -4.414473, 0.5396213], "se": [1.813902, 1.100825, 0.03203197]})
other = d.assign(sex=d.sex.map({"F": "M", "M": "F"}))
curves = ca.kaplan_meier("Surv(time, dead) ~ sex", other)
groups = other.groupby("sex").sbp
means = pd.DataFrame({"estimate": groups.mean(), "se": (groups.var(ddof=0) / groups.size() * 400 / 399) ** 0.5})
for k in range(1, 61):
    smf.ols("sbp ~ age", d[: 5 * k + 50]).fit(cov_type="HC1" if k > 1 else "nonrobust")
