# Writes the sample files beside it from the first rows of fixtures/data/mixed.csv. Run it in this folder, with haven.
library(haven)

d <- head(read.csv("../../../fixtures/data/mixed.csv")[c("event", "a", "x", "gappy", "g", "site")], 60)
d$site <- factor(d$site, c("west", "south", "east", "north"))
saveRDS(tibble::as_tibble(d), "mixed.rds")
write_dta(d, "mixed.dta")
write_sav(d, "mixed.sav")
plain <- transform(d, site = as.character(site))
write_xpt(plain, "mixed.xpt")
suppressWarnings(write_sas(plain, "mixed.sas7bdat"))

odd <- data.frame(grade = ordered(c("low", NA, "high"), c("low", "high")), flag = c(TRUE, NA, FALSE), n = c(1L, NA, 3L),
                  word = c("Zürich", NA, "None"), row.names = c("a", "b", "c"))
odd$scaled <- scale(1:3)
odd$big <- bit64::as.integer64(c(1, NA, 2^40))
model <- lm(x ~ a, d)
helper <- function(x) x
save(d, model, helper, file = "mixed.RData")
save(d, odd, file = "two.RData")
saveRDS(1:3, "vector.rds")

survey <- data.frame(
  y = d$event,
  smoker = labelled(2 - d$a, c(Yes = 1, No = 2)),
  age = labelled(replace(20 + seq_len(60), 1, 999), c(Unknown = 999)),
  income = labelled_spss(replace(d$x, 2, -9), c(Refused = -9), na_values = -9)
)
write_sav(survey, "survey.sav")
