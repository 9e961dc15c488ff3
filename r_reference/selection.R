# Variable selection. Needs model.R, glm.R and logistf.R.

labels_of <- function(fit) attr(terms(fit), "term.labels")
response_of <- function(formula) as.formula(formula)[[2]]
path_summary <- function(steps, p, coef) list(steps = c("", steps), p = c(1, unname(p)), coef = coef)

# logistf's own elimination, which takes no factors.
package_backward <- function(data, formula, keep, alpha) {
  fit <- tight_logistf(data, formula, pl = FALSE)
  selected <- backward(fit, scope = list(lower = reformulate(keep)), data = data, slstay = alpha, trace = FALSE)
  selected_formula <- reformulate(labels_of(selected), response_of(formula))
  coef(tight_logistf(data, deparse1(selected_formula), pl = FALSE))
}

# Fits of some terms on the full model's rows and coding, and the test of one term in such a fit.
submodels <- function(data, formula, model, family = NULL, weights = NULL) {
  parts <- model_parts(data, formula, weights)
  terms <- attr(parts$frame, "terms")
  labels <- attr(terms, "term.labels")
  assign <- attr(parts$x, "assign")
  columns <- function(present) which(assign %in% c(0, match(present, labels)))
  with_columns <- function(j) modifyList(parts, list(x = parts$x[, j, drop = FALSE]))
  glm_of <- function(j) {
    x <- parts$x[, j, drop = FALSE]
    restart(function(start) glm.fit(x, parts$y, parts$w, start, offset = parts$offset, family = get(family)()))
  }
  coefficients <- function(present) {
    if (model == "glm") return(glm_of(columns(present))$coefficients)
    frame <- data.frame(y = parts$y, x = I(parts$x[, columns(present), drop = FALSE]), o = parts$offset)
    matrix_formula <- if (ncol(frame$x) == 1) "y ~ offset(o)" else "y ~ x[, -1] + offset(o)"
    summarise <- get(paste0(model, "_summary"))
    summarise(frame, matrix_formula, parts$w, names = colnames(frame$x), limits = FALSE)$coef
  }
  p <- function(present, term) {
    j <- columns(present)
    tested <- j[assign[j] == match(term, labels)]
    if (model == "glm") {
      large <- glm_of(j)
      gain <- glm_of(setdiff(j, tested))$deviance - large$deviance
      if (family %in% c("binomial", "poisson")) return(pchisq(gain, length(tested), lower.tail = FALSE))
      statistic <- gain / length(tested) / (large$deviance / large$df.residual)
      return(pf(statistic, length(tested), large$df.residual, lower.tail = FALSE))
    }
    own <- with_columns(j)
    if (model == "flac") own <- stacked_parts(own)
    last <- match(tested, j)
    own$x <- own$x[, c(setdiff(seq_len(ncol(own$x)), last), last)]
    fit <- orthogonal_logistf(own, ncol(own$x), firth = model != "flac", pl = FALSE)$fit
    upper_tail(logistftest(fit, test = seq_along(last), firth = model != "flac"))
  }
  list(labels = labels, coefficients = coefficients, p = p, x = parts$x, y = parts$y, columns = columns)
}

# Every term is tested at every step. With tau it is Dunkler's augmented elimination.
loop_backward <- function(data, formula, ..., keep = NULL, alpha, tau = NULL, passive = NULL) {
  models <- submodels(data, formula, ...)
  present <- models$labels
  changes <- function(term) {
    watched_terms <- setdiff(if (is.null(passive)) present else passive, term)
    watched <- colnames(models$x)[models$columns(watched_terms)][-1]
    change <- abs(models$coefficients(setdiff(present, term))[watched] - models$coefficients(present)[watched])
    change <- change * apply(models$x[, watched, drop = FALSE], 2, sd)
    any(if (identical(list(...)$family, "gaussian")) change / sd(models$y) >= tau else exp(change) >= 1 + tau)
  }
  removed <- numeric()
  while (length(present)) {
    p <- sapply(setdiff(drop.scope(reformulate(present)), keep), models$p, present = present)
    weak <- if (length(p)) names(sort(p[p >= alpha], decreasing = TRUE))
    term <- Find(function(term) is.null(tau) || !changes(term), weak)
    if (is.null(term)) break
    removed[term] <- p[term]
    present <- setdiff(present, term)
  }
  path_summary(names(removed), removed, models$coefficients(present))
}

loop_forward <- function(data, formula, ..., keep = NULL, alpha) {
  models <- submodels(data, formula, ...)
  added <- numeric()
  repeat {
    present <- c(keep, names(added))
    waiting <- setdiff(models$labels, present)
    ready <- Filter(function(term) !grepl(":", term) || all(strsplit(term, ":")[[1]] %in% present), waiting)
    p <- sapply(ready, function(term) models$p(c(present, term), term))
    if (!length(p) || min(p) >= alpha) break
    added[names(which.min(p))] <- min(p)
  }
  path_summary(names(added), added, models$coefficients(present))
}

glm_step <- function(data, formula, family, keep, criterion, direction) {
  data <- data[complete.cases(data[all.vars(as.formula(formula))]), ]
  lower <- reformulate(keep, response_of(formula))
  start <- converged_glm(data, if (direction == "backward") formula else deparse1(lower), family)
  start$call$start <- NULL
  selected <- step(start, list(lower = lower, upper = as.formula(formula)), direction = direction, trace = 0,
                   k = if (criterion == "aic") 2 else log(nobs(start)))
  list(steps = c("", substring(selected$anova$Step[-1], 3)),
       coef = coef(converged_glm(data, deparse1(formula(selected)), family)))
}

# ---- faults of logistf::backward: `shown` is the terms that it ends with, and `right` those of the loop.

backward_fault <- function(data, formula, keep = NULL, alpha, scope = NULL, quantity = "terms") {
  right <- loop_backward(data, formula, model = "firth", keep = keep, alpha = alpha)
  if (is.null(scope) && length(keep)) scope <- list(lower = reformulate(keep))
  shown <- tryCatch({
    arguments <- list(tight_logistf(data, formula), data = data, slstay = alpha, trace = FALSE)
    selected <- suppressWarnings(do.call(backward, c(arguments, if (length(scope)) list(scope = scope))))
    if (quantity == "p") selected$prob else coef(selected)
  }, error = conditionMessage)
  terms_left <- setdiff(labels_of(as.formula(formula)), right$steps)
  left <- reformulate(c(terms_left, "1"), response_of(formula))
  list(shown = shown, right = if (quantity == "p") firth_summary(data, deparse1(left))$p else right$coef)
}
