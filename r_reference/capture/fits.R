# Which objects are fits or tests, and the record of each class of fit.

RESULT_CLASSES <- c(
  "lm", "coeftest", "emmGrid", "marginaleffects", "comparisons", "slopes", "predictions", "hypotheses", "mipo", "boot",
  "survfit", "survdiff", "cox.zph", "htest", "pairwise.htest", "TukeyHSD", "summary.aov", "summary.manova", "merMod",
  "logistf", "flic", "flac", "tmle", "svystat", "svrepstat", "svyby"
)
PLOT_CLASSES <- c("trellis", "ggplot", "ggsurvplot", "gtable", "grob", "histogram", "density", "htmlwidget")
judged_classes <- new.env()

is_result <- function(x) {
  if (!is.object(x)) return(is.list(x) && is_bacprior(x))
  if (inherits(x, c("survey.design", "svyrep.design", PLOT_CLASSES))) return(FALSE)
  if (inherits(x, "manova")) return(FALSE)  # its tests, in its summary, are the result
  if (inherits(x, RESULT_CLASSES)) return(TRUE)
  if (inherits(x, c("anova", "anova.lme", "rstatix_test"))) return(!is.na(p_column(x)))
  if (is.data.frame(x) || is.atomic(x) || is.function(x) || is.language(x) || is.environment(x)) return(FALSE)
  if (is.list(x) && any(c("coefficients", "p.value") %in% names(x))) return(TRUE)
  if (is.list(x) && "call" %in% names(x) && any(c("formula", "terms") %in% names(x))) return(TRUE)
  name <- class(x)[1]
  if (is.null(judged_classes[[name]])) judged_classes[[name]] <- has_fit_methods(x)
  judged_classes[[name]]
}

has_fit_methods <- function(x) {
  generics <- c("coef", "vcov", "logLik", if (is.list(x) && "call" %in% names(x)) "predict")
  methods <- outer(generics, class(x), paste, sep = ".")
  registered <- any(methods %in% names(asNamespace("stats")$.__S3MethodsTable__.))
  registered || isS4(x) && isNamespaceLoaded("stats4") && methods::hasMethod(stats4::vcov, class(x)[1])
}

# The fits and tests in a value, named by the way to each: "", "$A", "$fit[[2]]".
results_in <- function(x, path = "", depth = 0) {
  if (is_result(x)) return(setNames(list(x), path))
  is_container <- is.list(x) && (!is.object(x) || inherits(x, c("data.frame", "list", "by")))
  if (!is_container || depth >= MOST_DEPTH) return(NULL)
  items <- unclass(x)
  nested <- which(vapply(items, function(item) is.list(item) || is.object(item) && !is.factor(item), NA))
  labels <- if (is.null(names(items))) paste0("[[", nested, "]]") else paste0("$", names(items)[nested])
  found <- lapply(seq_along(nested), function(k) results_in(items[[nested[k]]], paste0(path, labels[k]), depth + 1))
  unlist(found, recursive = FALSE)
}

# `rows` says whether to add what the model was fitted to.
record_of <- function(x, rows = TRUE) {
  tryCatch({
    if (has_converter(x)) plain(covadjust_value(x), 0) else as_record(x, rows)
  }, error = function(e) skipped("converting the class '", class(x)[1], "' failed"))
}

as_record <- function(x, rows) UseMethod("as_record")

model <- function(coef, se, ...) {
  labels <- if (is.null(names(coef))) as.character(seq_along(coef)) else names(coef)
  kind("model", names = labels, coef = as.numeric(coef), se = if (!is.null(se)) as.numeric(se), ...)
}

# Marginal means, contrasts and the like: rows that stand each on its own.
estimates <- function(labels, estimate, se) model(setNames(estimate, labels), se, method = "estimates")

# What vcov() gives a glm whose dispersion is 1. It takes a tenth of the fit's time, for residuals that we do not need.
errors_from_qr <- function(x) {
  kept <- seq_len(x$rank)
  se <- rep(NA_real_, length(x$coefficients))
  se[x$qr$pivot[kept]] <- sqrt(diag(chol2inv(x$qr$qr[kept, kept, drop = FALSE])))
  se
}

standard_errors <- function(x, coef = stats::coef(x)) {
  is_plain <- identical(class(x), c("glm", "lm")) && x$family$family %in% c("binomial", "poisson")
  if (is_plain && x$rank > 0) return(errors_from_qr(x))
  covariance <- as.matrix(vcov(x))
  se <- sqrt(diag(covariance))
  if (length(se) == length(coef)) se else setNames(se, rownames(covariance))[names(coef)]
}

formula_text <- function(x) attempt(deparse1(formula(x)))

# What a model frame says of the rows, and of how to build them again.
from_frame <- function(frame, x, y, w, terms = attr(frame, "terms")) {
  stopifnot(length(y) == nrow(x))
  fixed <- as.list(frame)[names(frame) %in% gsub("`", "", rownames(attr(terms, "factors")))]
  factors <- Filter(function(column) is.factor(column) || is.character(column), fixed)
  offset <- model.offset(frame)
  list(
    x = unname(x),
    y = as.numeric(y),
    w = if (is.null(w)) 1 else as.numeric(w),
    offset = if (is.null(offset)) 0 else as.numeric(offset),
    terms = c("", attr(terms, "term.labels"))[attr(x, "assign") + 1],
    levels = lapply(factors, function(column) levels(plain_vector(as.factor(column)))),
    ordered = c("", names(Filter(is.ordered, factors)))
  )
}

# A fit that keeps no frame builds it again from its call. That is safe only if the call just names its data.
frame_of <- function(x) {
  stopifnot(!is.null(x[["model"]]) || !is.call(x$call$data) || job$specify)
  model.frame(x)
}

lm_rows <- function(x) attempt({
  frame <- frame_of(x)
  if (inherits(x, "glm")) {
    stopifnot(!is.null(x[["y"]]))
    from_frame(frame, model.matrix(x), x[["y"]], x$prior.weights)
  } else {
    from_frame(frame, model.matrix(x), model.response(frame), x$weights)
  }
})

# glm's covariance is one iterate behind. These weights give it at the estimate itself.
settled_weights <- function(x) {
  variance <- x$family$variance(x$fitted.values)
  pearson <- sum(x$prior.weights * (x$y - x$fitted.values)^2 / variance) / x$df.residual
  dispersion <- if (x$family$family %in% c("binomial", "poisson") || inherits(x, "negbin")) 1 else pearson
  as.numeric(x$prior.weights * x$family$mu.eta(x$linear.predictors)^2 / variance / dispersion)
}

# Of the t distribution that a summary's p-values come from. Inf stands for the normal.
degrees_of_freedom <- function(x, family) {
  is_survey <- inherits(x, "svyglm")
  is_normal <- inherits(x, c("geeglm", "negbin")) || !is_survey && family$family %in% c("binomial", "poisson")
  if (is_normal) Inf else if (isTRUE(x$df.residual > 0)) as.numeric(x$df.residual)
}

as_record.lm <- function(x, rows) {
  if (!class(x)[1] %in% c("lm", "aov", "glm", "svyglm", "svrepglm", "geeglm", "negbin")) return(as_record.default(x))
  family <- if (inherits(x, "glm")) x$family else gaussian()
  found <- model(
    x$coefficients, standard_errors(x, x$coefficients),
    method = "glm", family = family$family, link = family$link, formula = formula_text(x)
  )
  found$df <- degrees_of_freedom(x, family)
  if (inherits(x, "geeglm")) {
    found$method <- "gee"
    found$options <- list(correlation = x$corstr)
  }
  if (inherits(x, "svyglm") && family$family != "gaussian") found$options <- list(lags = TRUE)  # see settled_weights
  if (inherits(x, "negbin")) {
    found$family <- "negative binomial"
    found$nuisance <- 1 / x$theta
    found$loglik <- x$twologlik / 2
  }
  if (rows && class(x)[1] %in% c("glm", "negbin")) found$settled_weights <- attempt(settled_weights(x))
  c(found, if (rows) lm_rows(x))
}

as_record.logistf <- as_record.flic <- as_record.flac <- function(x, rows) {
  method <- if (inherits(x, "flac")) {
    "flac"
  } else if (inherits(x, "flic") || isTRUE(x$flic)) {
    "flic"
  } else if (x$firth) {
    "firth"
  } else {
    "glm"
  }
  profiled <- all(grepl("Profile", x$method.ci[-1])) && isTRUE(x$alpha == 0.05) && length(coef(x)) > 1
  found <- model(
    coef(x), sqrt(diag(x$var)),
    method = method, family = "binomial", link = "logit", formula = formula_text(attr(x$model, "terms")),
    lower = if (profiled) unname(x$ci.lower), upper = if (profiled) unname(x$ci.upper)
  )
  c(found, if (rows) attempt({
    # flac() stores a formula's offset a second time.
    if (method == "flac" && length(attr(attr(x$model, "terms"), "offset"))) x$model[["(offset)"]] <- NULL
    y <- model.response(x$model)
    if (!is.numeric(y)) y <- as.integer(as.factor(y)) > 1
    design <- model.matrix(attr(x$model, "terms"), x$model)
    stopifnot(ncol(design) == length(coef(x)))
    from_frame(x$model, design, y, model.weights(x$model))
  }))
}

as_record.coxph <- function(x, rows) {
  if (is.null(coef(x))) return(kind("model", names = "log-likelihood", coef = x$loglik[1], method = "estimates"))
  found <- model(
    coef(x), standard_errors(x),
    method = "cox", formula = formula_text(x), nobs = x$n, loglik = x$loglik[2], options = list(ties = x$method)
  )
  c(found, if (rows) attempt({
    frame <- frame_of(x)
    design <- model.matrix(x)
    stopifnot(dim(design) == c(x$n, length(coef(x))))
    from_frame(frame, design, x$y[, ncol(x$y)], x$weights)
  }))
}

as_record.survreg <- function(x, rows) {
  covariance <- vcov(x)
  coef <- setNames(c(coef(x), log(x$scale))[seq_len(nrow(covariance))], rownames(covariance))
  model(coef, sqrt(diag(covariance)), method = "survreg", formula = formula_text(x), loglik = x$loglik[2])
}

as_record.summary.survreg <- function(x, rows) model(x$table[, 1], x$table[, 2], method = "survreg")

as_record.merMod <- function(x, rows) {
  variances <- unlist(lapply(lme4::VarCorr(x), diag))
  found <- model(
    lme4::fixef(x), standard_errors(x, lme4::fixef(x)),
    method = "mixed", family = family(x)$family, link = family(x)$link, formula = formula_text(x),
    loglik = as.numeric(logLik(x)), options = list(reml = lme4::isREML(x)),
    nuisance = sort(unname(c(variances, if (lme4::isLMM(x)) sigma(x)^2)))
  )
  c(found, if (rows) attempt(from_frame(model.frame(x), lme4::getME(x, "X"), lme4::getME(x, "y"), weights(x), terms(x))))
}

as_record.lme <- function(x, rows) {
  model(
    nlme::fixef(x), sqrt(diag(x$varFix)),
    method = "mixed", formula = formula_text(x), nobs = x$dims$N, loglik = x$logLik,
    options = list(reml = x$method == "REML")
  )
}

as_record.multinom <- function(x, rows) {
  covariance <- vcov(x)
  coef <- setNames(as.numeric(t(coef(x))), rownames(covariance))
  model(
    coef, sqrt(diag(covariance)),
    method = "multinomial", formula = formula_text(x), nobs = nrow(x$fitted.values), loglik = -x$deviance / 2
  )
}

as_record.polr <- function(x, rows) {
  coef <- c(coef(x), x$zeta)
  model(
    coef, standard_errors(x, coef),
    method = "ordinal", formula = formula_text(x), nobs = nrow(x$fitted.values), loglik = -x$deviance / 2
  )
}

as_record.lm_robust <- as_record.iv_robust <- function(x, rows) {
  found <- model(coef(x), x$std.error, formula = formula_text(x), nobs = x$nobs - sum(x$weights == 0))
  c(found, if (length(unique(x$df)) == 1) list(df = as.numeric(x$df[1])))
}

as_record.coeftest <- function(x, rows) {
  df <- attr(x, "df")
  found <- estimates(rownames(x), x[, 1], x[, 2])
  c(found, list(options = list(tests = TRUE)), if (length(df) == 1) list(df = if (df > 0) as.numeric(df) else Inf))
}

as_record.rq <- function(x, rows) model(coef(x), NULL, method = "quantile", formula = formula_text(x))

as_record.emmGrid <- function(x, rows) {
  table <- summary(x, infer = FALSE, type = "link")
  labels <- do.call(paste, unclass(table)[c(attr(table, "pri.vars"), attr(table, "by.vars"))])
  estimates(labels, table[[attr(table, "estName")]], table$SE)
}

as_record.marginaleffects <- as_record.comparisons <- as_record.slopes <- as_record.predictions <-
  as_record.hypotheses <- function(x, rows) {
  table <- as.data.frame(x)
  if ("rowid" %in% names(table)) return(plain_table(table[intersect(c("estimate", "std.error"), names(table))]))
  labels <- do.call(paste, c(table[seq_len(match("estimate", names(table)) - 1)], list(character(nrow(table)))))
  estimates(trimws(labels), table$estimate, table$std.error)
}

as_record.svystat <- as_record.svrepstat <- as_record.svyby <- as_record.svyratio <- function(x, rows) {
  estimates(names(coef(x)), coef(x), unlist(survey::SE(x)))
}

as_record.mipo <- function(x, rows) estimates(as.character(x$pooled$term), x$pooled$estimate, sqrt(x$pooled$t))

as_record.tmle <- function(x, rows) estimates("RD", x$estimates$ATE$psi, sqrt(x$estimates$ATE$var.psi))

as_record.boot <- function(x, rows) kind("draws", estimates = as.numeric(x$t0), draws = matrix(x$t, nrow(x$t)))

as_record.survfit <- function(x, rows) {
  if (!is.numeric(x$surv) || is.matrix(x$surv)) return(skipped("its curves have several states or columns"))
  sizes <- if (is.null(x$strata)) c(all = length(x$time)) else x$strata
  stratum <- rep(seq_along(sizes), sizes)
  curves <- lapply(seq_along(sizes), function(k) {
    at <- stratum == k & x$n.event > 0
    kind("curve", label = names(sizes)[k], time = x$time[at], survival = x$surv[at], at_risk = x$n.risk[at],
         events = x$n.event[at], scale = x$conf.type)
  })
  kind("several", parts = curves)
}

# Any other class gives its estimates and errors, or its p-value. Nothing is assumed of its family.
as_record.default <- function(x, rows) {
  if (!is.object(x)) return(estimates(paste("omega", x$results[, 1]), x$results[, 2], x$results[, 3]))
  if (is.list(x) && is.numeric(x[["p.value"]]) && length(x[["p.value"]]) == 1) return(as_record.htest(x))
  coef <- attempt(if (isS4(x)) stats4::coef(x) else coef(x))
  if (is.matrix(coef) || is.data.frame(coef)) {
    column <- utils::tail(grep("^(std\\. ?err|se\\(coef\\)|robust se|se$)", colnames(coef), ignore.case = TRUE), 1)
    if (length(column)) return(model(setNames(coef[, 1], rownames(coef)), coef[, column]))  # a summary
  }
  se <- if (is.numeric(coef)) attempt(if (isS4(x)) sqrt(diag(stats4::vcov(x))) else standard_errors(x, coef))
  if (length(se)) return(model(c(coef), se, formula = formula_text(x), nobs = attempt(nobs(x))))
  table <- attempt(broom::tidy(x))
  if (is.numeric(table[["estimate"]])) return(model(setNames(table$estimate, table[["term"]]), table[["std.error"]]))
  if (is.numeric(coef) && length(coef)) return(model(c(coef), NULL, formula = formula_text(x)))
  skipped("the class '", class(x)[1], "' gives no estimates")
}
