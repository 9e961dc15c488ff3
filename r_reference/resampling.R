# R's random numbers, and the boot package.

# `calls` is a list of lists, each a function's name and its arguments.
random_stream <- function(seed, calls) {
  set.seed(seed)
  allowed <- list(runif = runif, rnorm = rnorm, rbinom = rbinom, sample = sample.int)
  values <- lapply(calls, function(call) do.call(allowed[[call[[1]]]], lapply(call[-1], unlist)))
  # Long runs are kept as their ends and their sum.
  ends_and_sum <- function(x) as.numeric(c(head(x, 8), tail(x, 8), sum(as.numeric(x))))
  setNames(lapply(values, ends_and_sum), paste0("call", seq_along(calls)))
}

boot_statistic <- function(data, rows) {
  c(ratio = mean(data$cost[rows]) / mean(data$pos[rows]), r = cor(data$x[rows], data$y[rows]))
}

boot_summary <- function(data, seed, n_boot, strata = NULL, cluster = NULL, alpha = 0.05) {
  units <- if (is.null(cluster)) as.list(seq_len(nrow(data))) else split(seq_len(nrow(data)), data[[cluster]])
  groups <- if (is.null(strata)) rep(1, length(units)) else factor(data[[strata]])
  of_units <- function(all, drawn) boot_statistic(data, unlist(units[all[drawn]]))
  set.seed(seed)
  result <- boot::boot(seq_along(units), of_units, n_boot, strata = groups)
  limits <- function(j) {
    influence <- boot::empinf(result, index = j, type = if (n_boot > length(units)) "reg" else "jack")
    # Each stratum's influence counts by one over its size (Davison and Hinkley, 5.28).
    influence <- influence / ave(influence, groups, FUN = length)
    ci <- boot::boot.ci(result, 1 - alpha, c("norm", "basic", "perc", "bca"), j, L = influence)
    rbind(
      percentile = quantile(result$t[, j], c(alpha / 2, 1 - alpha / 2), names = FALSE),
      `percentile-boot` = ci$percent[4:5],
      basic = ci$basic[4:5],
      normal = ci$normal[2:3],
      bca = ci$bca[4:5]
    )
  }
  list(
    estimate = result$t0,
    first = head(result$t),
    last = tail(result$t, 1, keepnums = FALSE),
    ratio = limits(1),
    r = limits(2)
  )
}

boot_default_bca <- function(data, seed, n_boot, strata = NULL) {
  groups <- if (is.null(strata)) rep(1, nrow(data)) else factor(data[[strata]])
  set.seed(seed)
  result <- boot::boot(data, boot_statistic, n_boot, strata = groups)
  boot::boot.ci(result, type = "bca", index = 1)$bca[4:5]
}

boot_stratified_bca <- function(data, ...) {
  list(shown = boot_default_bca(data, ...), right = boot_summary(data, ...)$ratio["bca", ])
}
