# A small analysis of a synthetic cohort, with most of the things that ports get wrong.
library(splines)

d <- read.csv("cohort.csv")
d$grade <- factor(d$grade, c("low", "mid", "high"), ordered = TRUE)

fit.ps <- glm(treated ~ age + I(age^2) + scale(bmi) + factor(site) + diet, binomial, d)
ps <- fitted(fit.ps)
w <- ifelse(d$treated == 1, 1 / ps, 1 / (1 - ps))
fit.ipw <- glm(I(stroke == "yes") ~ treated, quasibinomial, d, weights = w)

fit.stroke <- glm(factor(stroke) ~ treated + grade + age, binomial, d)
ci.stroke <- confint(fit.stroke)

fit.falls <- glm(falls ~ treated + offset(log(years)), poisson, d)

fit.cost <- glm(cost ~ treated + ns(age, 3), gaussian, d, weights = visits)
fit.plain <- lm(cost ~ treated + I(1 - treated) + bmi, d)
se.robust <- sqrt(diag(sandwich::vcovHC(lm(cost ~ treated + bmi, d))))
fit.robust <- lm(cost ~ treated + bmi, d)

fit.firth <- logistf::logistf(I(stroke == "yes") * 1 ~ marker + treated, d)
se.firth <- sqrt(diag(vcov(fit.firth)))

set.seed(1)
boot.cost <- boot::boot(d, function(d, i) with(d[i, ], mean(cost[treated == 1]) - mean(cost[treated == 0])), R = 199)
ci.boot <- boot::boot.ci(boot.cost, type = "perc")
