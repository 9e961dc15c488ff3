# `cross_validate` of an effect. Needs model.R, glm.R, logistf.R, effects.R and weighting.R.

# `x` holds the covariates' columns.
weighted_on_columns <- function(x, y, a, method, groups = NULL, ...) {
  decomposition <- qr(cbind(1, x))
  x <- cbind(1, x)[, decomposition$pivot[seq_len(decomposition$rank)], drop = FALSE][, -1, drop = FALSE]
  colnames(x) <- sprintf("x%d", seq_len(ncol(x)))
  data <- data.frame(x, y = y, a = a)
  data$group <- groups
  stacked(data, "y", "a", c("1", colnames(x)), method, cluster = if (!is.null(groups)) "group", ...)
}

# The levels arrive as text. Only a glm has marginaleffects' errors.
standardized_differences <- function(data, formula, model, exposure, levels, target, family, link, weights = NULL) {
  own <- data[[exposure]]
  values <- if (is.numeric(own)) as.numeric(levels) else if (is.logical(own)) as.logical(levels) else levels
  by_marginaleffects <- function(value) {
    found <- marginal_effects(data, formula, family, link, weights, exposure, c(values[1], value), target)
    c(found$estimate[["RD"]], found$se[["RD"]])
  }
  if (model == "glm") {
    found <- sapply(values[-1], by_marginaleffects, USE.NAMES = FALSE)
    return(list(difference = found[1, ], se = found[2, ]))
  }
  beta <- get(paste0(model, "_summary"))(data, formula, weights = weights, limits = FALSE)$coef
  parts <- model_parts(data, formula, weights)
  terms <- delete.response(attr(parts$frame, "terms"))
  rows <- data[rownames(parts$frame), ]
  is_reference <- rows[[exposure]] == values[1]
  population <- parts$w * switch(target, all = 1, exposed = !is_reference, unexposed = is_reference)
  risk <- function(value) {
    rows[[exposure]][] <- value
    x <- model.matrix(terms, model.frame(terms, rows, xlev = .getXlevels(terms, parts$frame)))
    weighted.mean(plogis(x %*% beta + parts$offset), population)
  }
  risks <- sapply(values, risk, USE.NAMES = FALSE)
  list(difference = risks[-1] - risks[1])
}
