# R gives each of these with no error, and each is wrong.
library(logistf)
d <- read.csv("d.csv")
d$marker <- as.numeric(d$dead == 1 & d$age > 70)
d$noise <- seq_len(nrow(d)) %% 2
separated <- glm(dead ~ trt + marker, binomial, d)
early <- glm(dead ~ trt + age, binomial, d, control = list(maxit = 1))
last <- backward(logistf(dead ~ noise + sex, d), data = d, trace = FALSE, slstay = 0.001)
moved <- backward(logistf(dead ~ age + trt + bmi, d), data = d, trace = FALSE, slstay = 0.01)
shifted <- logistf(dead ~ trt + offset(age / 100), d)
first <- predict(shifted, d[1:5, ], type = "response")
centred <- lm(sbp ~ I(age - mean(age)), d)
second <- predict(centred, d[1:5, ])
AIC(lm(sbp ~ age, d)) - AIC(lm(sbp ~ age + bmi, d))
