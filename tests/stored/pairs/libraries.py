import pandas as pd
import pyfixest as pf
import statsmodels.api as sm
import statsmodels.formula.api as smf
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test
from statsmodels.miscmodels.ordinal_model import OrderedModel

d = pd.read_csv("d.csv")
d["grade"] = pd.cut(d.sbp, [0, 120, 135, 300], labels=["a", "b", "c"])
v = pd.read_csv("v.csv")
smf.negativebinomial("time ~ trt + age", d).fit(method="newton", maxiter=100, disp=0)
smf.gee("y ~ trt + visit", "pid", v, cov_struct=sm.cov_struct.Exchangeable()).fit(ddof_scale=0)
CoxPHFitter().fit(d, "time", "dead", formula="trt + age")
for _, arm in d.groupby("trt"):
    KaplanMeierFitter().fit(arm.time, arm.dead)
multivariate_logrank_test(d.time, d.trt, d.dead)
smf.mixedlm("y ~ trt + visit", v, groups=v.pid).fit()
smf.mnlogit("code ~ trt + sex", d.assign(code=pd.factorize(d.site, sort=True)[0])).fit(disp=0)
OrderedModel(d.grade, d[["trt", "age"]], distr="logit").fit(method="newton", disp=0)
smf.ols("sbp ~ trt + age", d).fit(cov_type="HC2")
pf.feols("sbp ~ trt + age | site", d, vcov="iid")
line = smf.ols("sbp ~ site + age", d).fit()
line.get_prediction(pd.DataFrame({"site": sorted(set(d.site)), "age": d.age.mean()}))
sm.stats.anova_lm(line, typ=2)
