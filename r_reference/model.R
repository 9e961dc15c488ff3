# What the reference functions share. Formulas arrive as text that covadjust's parser has accepted.

library(splines)

# An argument that is a column's name, or values.
column <- function(data, given) if (is.character(given)) data[[given]] else given

# Calls a model function with its arguments' values in place, so that no column can shadow them.
call_model <- function(fitter, data, formula, weights = NULL, offset = NULL, subset = NULL, ...) {
  extra <- list(weights = column(data, weights), offset = column(data, offset), subset = subset)
  do.call(fitter, c(list(as.formula(formula), data = data), Filter(Negate(is.null), extra), list(...)))
}

# The pieces of a model as R's own functions build them.
model_parts <- function(data, formula, weights = NULL, offset = NULL, subset = NULL, names = NULL) {
  frame <- call_model(model.frame, data, formula, weights, offset, subset, drop.unused.levels = TRUE)
  x <- model.matrix(attr(frame, "terms"), frame)
  if (!is.null(names)) colnames(x) <- names
  with_default <- function(value, default) if (is.null(value)) rep(default, nrow(x)) else as.vector(value)
  list(
    frame = frame,
    x = x,
    y = model.response(frame),
    w = with_default(model.weights(frame), 1),
    offset = with_default(model.offset(frame), 0),
    intercept = attr(attr(frame, "terms"), "intercept") == 1
  )
}

# The model matrix of the first rows used; and that of `new_rows` as new data.
design_summary <- function(data, formula, shown = 12, new_rows = NULL) {
  parts <- model_parts(data, formula)
  bare <- function(x) matrix(x, nrow(x))
  terms <- attr(parts$frame, "terms")
  result <- list(
    columns = colnames(parts$x),
    terms = c("", attr(terms, "term.labels")),
    rows = nrow(parts$x),
    matrix = bare(head(parts$x, shown)),
    squares = unname(colSums(parts$x^2))
  )
  if (!is.null(new_rows)) {
    frame <- model.frame(terms, data[new_rows, ], na.action = na.pass, xlev = .getXlevels(terms, parts$frame))
    result$new_matrix <- bare(model.matrix(terms, frame))
  }
  result
}

installed_versions <- function(packages) {
  version <- function(name) if (nzchar(system.file(package = name))) format(packageVersion(name)) else ""
  sapply(packages, version, simplify = FALSE)
}
