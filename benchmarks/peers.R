# The R peers, at their default settings. Each function returns its CPU time and its result.

suppressPackageStartupMessages(library(logistf))

timed <- function(run, budget = 1) {
  best <- Inf
  spent <- 0
  while (spent < budget) {
    calls <- if (best < 0.05) 10 else 1
    used <- sum(system.time(for (call in seq_len(calls)) value <- run(), gcFirst = FALSE)[1:2])
    best <- min(best, max(used, 0.001) / calls)
    spent <- spent + max(used, 0.001)
  }
  list(time = best, value = value)
}

logistf_all <- function(data, formula) timed(function() logistf(as.formula(formula), data)$ci.upper)
