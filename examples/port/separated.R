# Only patients who had a stroke carry the marker, so its maximum-likelihood estimate is infinite.
d <- read.csv("cohort.csv")
fit <- glm(I(stroke == "yes") ~ marker + treated, binomial, d)
