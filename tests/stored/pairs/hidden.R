# Each difference in hidden.py has something beside it that is equal to R's.
library(survival)
d <- read.csv("d.csv")
pasted <- lm(sbp ~ trt + age, d)
curves <- survfit(Surv(time, dead) ~ sex, d)
means <- survey::svyby(~sbp, ~sex, survey::svydesign(~1, weights = ~1, data = d), survey::svymean)
for (k in 1:60) lm(sbp ~ age, d[1:(5 * k + 50), ])
