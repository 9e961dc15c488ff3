# Run a user's script, and turn its top-level variables into plain lists for covadjust.
# A list with a ".kind" is a model, bootstrap draws, a result whose parts are optional, or something skipped.

kind <- function(name, ...) c(list(.kind = name), Filter(Negate(is.null), list(...)))
attempt <- function(code) tryCatch(suppressWarnings(code), error = function(e) NULL)

# Users add their own classes by defining covadjust_value.theirclass in a converters file.
covadjust_value <- function(x) UseMethod("covadjust_value")

covadjust_value.default <- function(x) {
  if (is.null(x) || is.factor(x)) return(x)
  if (inherits(x, "Date")) return(as.numeric(x))
  if (inherits(x, "POSIXt")) return(as.numeric(as.POSIXct(x)) / 86400)
  if (typeof(x) %in% c("logical", "integer", "double", "character")) {
    kept <- attributes(x)[intersect(c("names", "dim", "dimnames"), names(attributes(x)))]
    return(`attributes<-`(x, kept))
  }
  if (is.list(x) && !is.object(x)) {
    if (identical(colnames(x[["results"]]), c("omega", "Posterior mean", "Standard deviation"))) {  # BACprior.lm
      return(data.frame(estimate = x$results[, 2], se = x$results[, 3], row.names = paste("omega", x$results[, 1])))
    }
    if (length(x) == 2 && identical(names(x)[1], "best")) return(kind("result", best = x[[1]], criterion = unname(x[[2]])))
    return(lapply(x, function(item) covadjust_value(item)))
  }
  kind("skipped", reason = paste0("no converter for the class '", class(x)[1], "'"))
}

covadjust_value.data.frame <- function(x) {
  plain <- Filter(function(column) is.atomic(column) && NCOL(column) == 1, as.list(x))
  plain <- setNames(lapply(plain, function(column) unname(covadjust_value(drop(column)))), make.unique(names(plain)))
  labels <- attr(x, "row.names")
  structure(plain, class = "data.frame", row.names = if (is.character(labels)) labels else .set_row_names(nrow(x)))
}

model <- function(coef, se, ...) kind("model", names = names(coef), coef = unname(coef), se = unname(se), ...)
of_table <- function(table, aliased = setNames(logical(nrow(table)), rownames(table))) {
  model(setNames(table[match(names(aliased), rownames(table)), 1], names(aliased)), table[match(names(aliased), rownames(table)), 2])
}

# What a model frame says of the rows, and of how to build them again.
from_frame <- function(frame, x, y, w) {
  terms <- attr(frame, "terms")
  factors <- Filter(function(column) is.factor(column) || is.character(column), as.list(frame))
  list(formula = deparse1(formula(terms)), x = matrix(x, nrow(x)), y = as.numeric(y),
       w = if (is.null(w)) rep(1, nrow(x)) else as.numeric(w),
       offset = if (is.null(model.offset(frame))) numeric(nrow(x)) else as.numeric(model.offset(frame)),
       terms = c("", attr(terms, "term.labels"))[attr(x, "assign") + 1],
       levels = lapply(factors, function(column) levels(as.factor(column))), ordered = c("", names(Filter(is.ordered, factors))))
}

covadjust_value.lm <- function(x) {
  is_glm <- inherits(x, "glm")
  frame <- model.frame(x)
  design <- model.matrix(x)
  se <- suppressWarnings(sqrt(diag(vcov(x))))[names(coef(x, na.rm = FALSE))]
  rows <- from_frame(frame, design, if (is_glm) x$y else model.response(frame), if (is_glm) x$prior.weights else x$weights)
  family <- if (is_glm) x$family else gaussian()
  # glm's covariance is one iterate behind, so also work it out at the estimate itself.
  settled <- if (identical(class(x), c("glm", "lm"))) attempt({
    kept <- !is.na(coef(x))
    variance <- family$variance(x$fitted.values)
    root <- qr.R(qr(design[, kept, drop = FALSE] * sqrt(x$prior.weights / variance) * family$mu.eta(x$linear.predictors), tol = 0))
    pearson <- sum(x$prior.weights * (x$y - x$fitted.values)^2 / variance) / x$df.residual
    unname(replace(se, kept, sqrt(diag(chol2inv(root)) * if (family$family %in% c("binomial", "poisson")) 1 else pearson)))
  })
  c(model(coef(x, na.rm = FALSE), se, settled_se = settled, method = "glm", family = family$family, link = family$link), rows)
}

covadjust_value.mlm <- covadjust_value.default
covadjust_value.summary.lm <- covadjust_value.summary.glm <- function(x) of_table(coef(x), x$aliased)
covadjust_value.coeftest <- function(x) of_table(unclass(x))

covadjust_value.logistf <- covadjust_value.flic <- covadjust_value.flac <- function(x) {
  method <- if (inherits(x, "flac")) "flac" else if (inherits(x, "flic") || isTRUE(x$flic)) "flic" else if (x$firth) "firth" else "glm"
  profiled <- all(grepl("Profile", x$method.ci[-1])) && isTRUE(x$alpha == 0.05) && length(coef(x)) > 1
  result <- model(coef(x), sqrt(diag(x$var)), method = method, family = "binomial", link = "logit",
                  lower = if (profiled) unname(x$ci.lower), upper = if (profiled) unname(x$ci.upper))
  c(result, attempt({
    # flac() stores a formula's offset a second time.
    if (method == "flac" && length(attr(attr(x$model, "terms"), "offset"))) x$model[["(offset)"]] <- NULL
    y <- model.response(x$model)
    if (!is.numeric(y)) y <- as.integer(as.factor(y)) > 1
    design <- model.matrix(attr(x$model, "terms"), x$model)
    stopifnot(ncol(design) == length(coef(x)))
    from_frame(x$model, design, y, model.weights(x$model))
  }))
}

covadjust_value.htest <- function(x) {
  kind("result", statistic = unname(x$statistic), df = unname(x$parameter), p = x$p.value, estimate = unname(x$estimate),
       lower = x$conf.int[1], upper = x$conf.int[2])
}

covadjust_value.boot <- function(x) kind("draws", estimates = unname(x$t0), draws = x$t)

covadjust_value.bootci <- function(x) {
  ends <- function(limits) if (!is.null(limits)) unname(limits[1, ncol(limits) - 1:0])
  kind("result", percentile = ends(x$percent), basic = ends(x$basic), normal = ends(x$normal), bca = ends(x$bca))
}

covadjust_value.marginaleffects <- covadjust_value.comparisons <- covadjust_value.slopes <- covadjust_value.predictions <-
  covadjust_value.hypotheses <- function(x) {
  do.call(kind, c("result", lapply(c(estimate = "estimate", se = "std.error", lower = "conf.low", upper = "conf.high", p = "p.value"),
                                   function(name) as.data.frame(x)[[name]])))
}

# Returns the variables in the order in which they first appeared, which of them took random numbers, the
# files read, every table that came from one, and where the script stopped if it did.
run_script <- function(script, given = list(), converters = NULL) {
  scope <- parent.env(environment())
  parent.env(scope) <- asNamespace("stats")  # so that the script's own functions cannot mask R's for us
  if (!is.null(converters)) sys.source(converters, scope)
  setwd(dirname(script))
  list2env(given, globalenv())
  options(device = function(...) grDevices::pdf(NULL))
  leave <- function(...) stop(structure(class = c("covadjust_quit", "condition"), list(message = "quit", call = NULL)))
  attach(list(quit = leave, q = leave), name = "covadjust", warn.conflicts = FALSE)

  paths <- script
  tables <- list()
  seen <- function(path) if (is.character(path)) paths <<- c(paths, ifelse(grepl("^([/~]|[A-Za-z]:)", path), path, file.path(getwd(), path)))
  watched <- c(file = "description", gzfile = "description", bzfile = "description", xzfile = "description",
               normalizePath = "path", path.expand = "path", readLines = "con")
  for (name in names(watched)) {
    suppressMessages(trace(name, as.call(list(seen, as.name(watched[[name]]))), print = FALSE, where = baseenv()))
  }
  installed <- normalizePath(c(R.home(), .libPaths(), tempdir(), "/etc", "/proc", "/sys", "/usr/share"), "/", FALSE)
  own <- function(paths) {
    paths <- normalizePath(unique(paths[utils::file_test("-f", paths)]), "/")
    paths[!vapply(paths, function(path) any(startsWith(path, paste0(installed, "/"))), TRUE)]
  }

  order <- random <- counters <- stopped <- character()
  loop_counters <- function(code) {
    if (!is.call(code) || identical(code[[1]], quote(`function`))) return(NULL)
    c(if (identical(code[[1]], quote(`for`))) as.character(code[[2]]), unlist(lapply(as.list(code), loop_counters)))
  }
  line <- NULL
  tryCatch({
    code <- parse(script, keep.source = TRUE, encoding = "UTF-8")
    for (k in seq_along(code)) {
      line <- attr(code, "srcref")[[k]][1]
      seed <- globalenv()$.Random.seed
      known <- length(paths)
      counters <- c(counters, attempt(loop_counters(code[[k]])))
      eval(code[[k]], globalenv())
      fresh <- setdiff(ls(globalenv()), order)
      order <- c(order, fresh)
      if (length(own(paths[-seq_len(known)]))) tables <- c(tables, Filter(is.data.frame, mget(fresh, globalenv())))
      if (!identical(seed, globalenv()$.Random.seed)) random <- c(random, fresh, all.vars(code[[k]])[1])
    }
    # Compiled readers open files unseen, so any string in the script that names a file counts too.
    seen(gsub("^.|.$", "", with(utils::getParseData(code), text[token == "STR_CONST"])))
  }, covadjust_quit = function(e) NULL, error = function(e) {
    stopped <<- paste0(if (!is.null(line)) paste0("line ", line, ": "), conditionMessage(e))
  })
  tracingState(FALSE)

  variables <- mget(intersect(c(order, ls(globalenv())), ls(globalenv())), globalenv())
  variables <- Filter(function(x) !is.function(x) && !is.language(x) && !is.environment(x) && !is.null(x), variables)
  convert <- function(x) tryCatch(suppressWarnings(covadjust_value(x)), error = function(e) {
    kind("skipped", reason = paste0("converting the class '", class(x)[1], "' failed"))
  })
  converted <- lapply(variables, convert)
  converted[intersect(counters, names(converted))] <- list(kind("skipped", reason = "it is a loop's counter"))
  list(variables = converted, random = as.list(random), stopped = as.list(stopped), tables = unname(lapply(tables, convert)),
       files = as.list(unique(own(paths))))
}
