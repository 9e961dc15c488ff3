import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

raw = pd.read_csv("d.csv")
labs = pd.read_csv("labs.csv").drop_duplicates("pid", keep="first")
data = raw.merge(labs, on="pid", how="left")
data = data[(data.age >= 40) & data.bmi.notna()].copy()
data["old"] = (data.age > 65).astype(int)
data["band"] = pd.cut(data.age, [0, 50, 70, 120], right=True)

ps = smf.logit("trt ~ age + I(age**2) + sex + bmi", data).fit(disp=0).predict()
weights = np.where(data.trt == 1, 1 / ps, 1 / (1 - ps))
msm = smf.wls("sbp ~ trt", data, weights=weights).fit(cov_type="HC1", use_t=True)
model = smf.logit("dead ~ trt + band + np.log(crp)", data).fit(disp=0)
poisson = smf.glm("dead ~ trt + old", data, family=sm.families.Poisson(), offset=np.log(data.time)).fit()
linear = [smf.ols(outcome + " ~ trt + age + site", data).fit() for outcome in ["sbp", "bmi"]]
by_sex = {sex: smf.ols("sbp ~ trt + bmi", part).fit() for sex, part in data.groupby("sex")}
hazards = smf.phreg("time ~ trt + age", data, status=data.dead, ties="efron").fit()

welch = stats.ttest_ind(data.sbp[data.trt == 0], data.sbp[data.trt == 1], equal_var=False)
association = stats.chi2_contingency(pd.crosstab(data.trt, data.dead), correction=True)
correlation = stats.pearsonr(data.age, data.sbp)
ranks = stats.mannwhitneyu(data.bmi[data.old == 0], data.bmi[data.old == 1], use_continuity=True)
log_rank = sm.duration.survdiff(data.time, data.dead, data.trt)

rd = (model.predict(data.assign(trt=1)) - model.predict(data.assign(trt=0))).mean()
rr = data.dead[data.trt == 1].mean() / data.dead[data.trt == 0].mean()
print(f"Risk ratio: {rr:.4f}")
limits = model.conf_int(alpha=0.05)
odds = np.exp(pd.DataFrame({"OR": model.params, "lower": limits[0], "upper": limits[1]}))
odds.to_csv("ratios.csv")
summary = data.groupby("site").sbp.agg(mean="mean", sd="std")
summary.to_csv("means.csv")
