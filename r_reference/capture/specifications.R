# For `check` and `port`: what is needed to make a result again. ports/refitting/ reads these lists.

METHOD_OF_CLASS <- c(
  lm = "glm", aov = "glm", glm = "glm", svyglm = "glm", svrepglm = "glm", geeglm = "glm", lm_robust = "glm",
  logistf = "firth", flic = "firth", flac = "firth", coxph = "cox", svycoxph = "cox", clogit = "cox",
  multinom = "multinomial", survfit = "curves", survfit2 = "curves", survdiff = "log-rank"
)
# Any other argument may change a fit in a way that covadjust was not told of.
KNOWN_ARGUMENTS <- c(
  "formula", "data", "design", "family", "weights", "offset", "subset", "na.action", "contrasts", "model", "x", "y",
  "control", "start", "maxit", "epsilon", "trace", "ties", "method", "cluster", "id", "robust", "pl", "plcontrol",
  "alpha", "firth", "flic", "lfobject", "se_type", "corstr"
)
FORMULA_OPERATORS <- c("~", "+", "-", "*", "/", ":", "^", "(", "%in%", "&", "|", "!", "==", "!=", "<", ">", "<=", ">=")
COMPARING_FUNCTIONS <- c("AIC", "BIC", "anova", "lrtest", "waldtest", "logLik", "extractAIC", "deviance")
MOST_JOINED <- 12  # columns of a matrix that a formula names one by one
MOST_PREDICTIONS <- 5  # of one statement

# `frame` numbers the frame of the call that made it, if a hook saw that.
specification_of <- function(x, call, frame) {
  caller <- if (is.null(frame)) globalenv() else sys.frame(sys.parents()[frame])
  found <- tryCatch({
    if (class(x)[1] %in% names(METHOD_OF_CLASS)) {
      model_specification(x, caller, frame)
    } else if (inherits(x, "htest")) {
      test_specification(x, caller, frame)
    } else {
      list(method = "derived", terms = attempt(as.list(unique(x[["term"]]))))
    }
  }, error = function(e) list(method = "none", reason = conditionMessage(e)))
  arguments <- arguments_of(call, frame)
  found$models <- lapply(unname(Filter(is_result, arguments)), reference_to)
  found$class <- class(x)[1]
  found$inputs <- as.list(unique(c(found$inputs, if (is.null(found$inputs)) all.vars(call))))
  found
}

# A call's first arguments, which it has evaluated; or without its frame, the variables that it names.
arguments_of <- function(call, frame) attempt({
  if (is.null(frame)) return(mget(all.vars(call), globalenv(), ifnotfound = list(NULL)))
  own <- sys.frame(frame)
  formal <- names(formals(sys.function(frame)))
  first <- attempt(list(own[[formal[1]]]))
  c(first, if (inherits(first[[1]], c("lm", "coxph", "logistf")) && "..." %in% formal) eval(quote(list(...)), own))
})

is_column <- function(value, size) is.atomic(value) && NROW(value) == size && size > 1

# A formula's parts in terms of plain columns. What covadjust's formulas cannot compute, R computes here.
new_translation <- function(data, enclosure, size) {
  columns <- list()
  computed <- FALSE

  add <- function(value, label) {
    value <- plain_vector(if (is.character(value)) factor(value) else value)
    is_taken <- !is.null(columns[[label]]) && !identical(columns[[label]], value)
    if (is_taken) label <- make.unique(c(names(columns), label))[length(columns) + 1]
    columns[[label]] <<- value
    as.name(label)
  }

  # Such as a Surv object, or the counts of events and non-events.
  add_matrix <- function(value, label) {
    is_times <- inherits(value, "Surv")
    stopifnot(ncol(value) <= MOST_JOINED, !is_times || attr(value, "type") %in% c("right", "counting"))
    parts <- if (is_times) colnames(value) else seq_len(ncol(value))
    symbols <- lapply(seq_along(parts), function(j) add(unclass(value)[, j], paste(label, parts[j], sep = "_")))
    as.call(c(if (is_times) quote(Surv) else quote(cbind), symbols))
  }

  as_column <- function(code, label = deparse1(code)) {
    value <- eval(code, data, enclosure)
    if (is.function(value)) return(code)
    if (!is_column(value, size)) return(if (is.atomic(value)) unname(value) else stop("it holds no plain column"))
    is_member <- is.call(code) && identical(code[[1]], quote(`$`))
    if (is_member && is.null(columns[[as.character(code[[3]])]])) label <- as.character(code[[3]])
    computed <<- computed || is.call(code) || NCOL(value) > 1
    if (NCOL(value) > 1) add_matrix(value, label) else add(value, label)
  }

  translate <- function(code) {
    if (!is.language(code) || identical(code, quote(expr = ))) return(code)
    if (is.name(code)) return(as_column(code))
    name <- sub(".*::", "", deparse1(code[[1]]))
    if (!name %in% c(FORMULA_OPERATORS, job$formula_functions)) return(as_column(code))
    as.call(c(as.name(name), lapply(as.list(code)[-1], translate)))
  }

  list(translate = translate, as_column = as_column, columns = function() columns, computed = function() computed)
}

data_of <- function(x, call, caller, enclosure) {
  if (!is.null(x[["survey.design"]])) return(x$survey.design$variables)
  if (is.data.frame(x[["data"]])) return(x$data)
  if (is.null(call$data)) return(NULL)
  found <- attempt(eval(call$data, caller))
  if (is.list(found)) found else eval(call$data, enclosure)
}

formula_of <- function(x, caller) {
  terms <- if (inherits(x, c("logistf", "flic", "flac"))) attr(x$model, "terms") else x[["terms"]]
  if (!is.null(terms)) formula(terms) else as.formula(eval(x$call$formula, caller), caller)
}

# Text and large numbers, which may be subjects' own unless the script itself has them. A port is committed.
constants_in <- function(code) {
  if (is.call(code)) return(unlist(lapply(as.list(code)[-1], constants_in)))
  if (is.character(code) || is.numeric(code) && any(abs(code) >= 1000, na.rm = TRUE)) format(code, scientific = FALSE)
}

is_in_script <- function(text) any(grepl(trimws(text), c(state$strings, state$tokens$text), fixed = TRUE))

# The formula as it was written, on the columns that it names.
as_written <- function(x, caller) {
  call <- x$call
  formula <- formula_of(x, caller)
  enclosure <- if (is.null(environment(formula))) caller else environment(formula)
  data <- data_of(x, call, caller, enclosure)
  translation <- new_translation(data, enclosure, NROW(eval(formula[[2]], data, enclosure)))
  translated <- translation$translate(formula)
  stopifnot(vapply(c(constants_in(formula), constants_in(translated)), is_in_script, NA))
  text <- deparse1(translated, control = c("keepNA", "niceNames", "digits17"), backtick = TRUE)
  found <- list(formula = gsub(" +", " ", text), is_plain = !translation$computed())

  arguments <- c(weights = "weights", offset = "offset", cluster = "id", cluster = "cluster")
  for (k in seq_along(arguments)) {
    code <- call[[arguments[k]]]
    if (is.null(code) || !is.null(x[["survey.design"]]) || is.null(eval(code, data, enclosure))) next
    label <- if (is.name(code)) as.character(code) else names(arguments)[k]
    found[[names(arguments)[k]]] <- as.character(translation$as_column(code, label))
  }
  found$data <- as.data.frame(translation$columns(), check.names = FALSE)
  if (!is.null(call$subset) && is.null(x[["survey.design"]])) {
    kept <- eval(call$subset, data, enclosure)
    found$data <- found$data[if (is.logical(kept)) which(kept) else kept, , drop = FALSE]
    found$subset <- deparse1(call$subset)
  }
  found$data <- plain_table(`rownames<-`(found$data, NULL))
  found
}

# What the record's design lacks of the rows that were used.
beside_design <- function(x) {
  frame <- model.frame(x)
  strata <- frame[grepl("^(survival::)?strata\\(", names(frame))]
  cluster <- Find(Negate(is.null), list(frame[["(cluster)"]], frame[["(id)"]], x[["id"]]))
  list(
    times = if (inherits(x, "coxph")) unname(unclass(x$y)[, -ncol(x$y), drop = FALSE]),
    strata = if (length(strata)) as.integer(interaction(strata, drop = TRUE)),
    cluster = if (!is.null(cluster)) match(cluster, unique(cluster))
  )
}

survey_of <- function(design) {
  if (!inherits(design, "survey.design2")) stop("its design has replicate weights or two phases")
  if (NCOL(design$fpc$popsize) > 1) stop("its design has a finite population correction at several stages")
  if (!is.null(design$postStrata)) stop("its design is calibrated")
  list(
    weight = as.numeric(1 / design$prob),
    stratum = as.integer(factor(design$strata[[1]])),
    psu = as.integer(factor(design$cluster[[1]])),
    psus_in_stratum = as.integer(design$fpc$sampsize[, 1]),
    population = if (!is.null(design$fpc$popsize)) as.numeric(design$fpc$popsize),
    lonely = getOption("survey.lonely.psu")
  )
}

model_specification <- function(x, caller, frame) {
  source <- Find(Negate(is.null), list(x$call$design, x$call$data))
  found <- list(
    method = METHOD_OF_CLASS[[class(x)[1]]],
    written = attempt(as_written(x, caller)),
    beside = attempt(beside_design(x)),
    survey = if (!is.null(x[["survey.design"]])) survey_of(x$survey.design),
    data_name = if (!is.null(source)) all.vars(source)[1],
    inputs = all.vars(x$call),
    unknown_arguments = as.list(setdiff(names(x$call), c(KNOWN_ARGUMENTS, ""))),
    converged = !isFALSE(x[["converged"]]),
    own_stopping_rule = inherits(x, c("glm", "logistf")) && any(c("control", "maxit", "epsilon") %in% names(x$call)),
    robust = if (inherits(x, "lm_robust")) x$se_type else if (!is.null(x[["naive.var"]])) "robust",
    rho = attempt(eval(x$call$rho, caller))
  )
  if (!is.null(frame) && inherits(x, "logistf")) found$backward <- elimination_of(x, sys.call(frame), caller)
  found
}

# Of a call to logistf's backward() that has the plain rule.
elimination_of <- function(x, call, caller) {
  if (sub(".*::", "", deparse1(call[[1]])) != "backward") return(NULL)
  method <- utils::getS3method("backward", "logistf", envir = asNamespace("logistf"))
  call <- match.call(method, call, envir = caller)
  if (any(c("scope", "steps", "full.penalty") %in% names(call))) return(NULL)
  alpha <- eval(if (is.null(call$slstay)) formals(method)$slstay else call$slstay, caller)
  list(alpha = alpha, is_wald = all(x$method.ci == "Wald"))
}

test_specification <- function(x, caller, frame) {
  counts <- x[["observed"]]
  if (startsWith(x$method[1], "Fisher's Exact")) {  # it overwrites its table
    call <- match.call(fisher.test, sys.call(frame), envir = caller)
    counts <- if (is.null(call$y)) as.matrix(eval(call$x, caller)) else table(eval(call$x, caller), eval(call$y, caller))
  }
  list(
    method = "test",
    alternative = x[["alternative"]],
    null = unname(x[["null.value"]]),
    samples = if (!is.null(frame)) samples_in(frame),
    counts = unname(unclass(counts)),
    expected = if (is.numeric(x[["expected"]])) as.numeric(x$expected),
    successes = if (identical(x$method, "Exact binomial test")) unname(c(x$statistic, x$parameter))
  )
}

emit_specification <- function(x, slot, frame) {
  emit("specification", slot = slot$id, value = specification_of(x, slot$call, frame))
}

# predict() gives no result of its own, but has faults of its own.
on_predict <- function(value, frame) {
  own <- sys.frame(frame)
  fit <- own$object
  if (!inherits(fit, c("lm", "logistf", "flic", "flac")) || state$predictions >= MOST_PREDICTIONS) return()
  arguments <- eval(quote(list(...)), own)
  is_unnamed <- if (is.null(names(arguments))) rep(TRUE, length(arguments)) else !nzchar(names(arguments))
  data <- Find(is.data.frame, c(arguments["newdata"], arguments[is_unnamed]))
  upper <- if (is.list(value)) value[["upper"]]
  if (is.list(value)) value <- value[["fit"]]
  if (!is.numeric(value) || NCOL(value) > 1 || NROW(data) > 1e5) return()
  state$predictions <- state$predictions + 1L
  emit("aside", place = state$place, code = code_text(sys.call(frame)), value = list(
    method = "predict",
    models = list(reference_to(fit)),
    data = if (!is.null(data)) plain_table(data[intersect(names(data), all.vars(formula_of(fit, globalenv())))]),
    scale = if (identical(pmatch(arguments$type, "response"), 1L)) "response" else "link",
    values = as.numeric(value),
    upper = if (!is.null(upper)) as.numeric(upper)
  ))
}

on_omega_choice <- function(value, frame) {
  emit("aside", place = state$place, code = code_text(sys.call(frame)), value = list(
    method = "omega", best = value[[1]], criterion = as.numeric(value[[2]]), omega = as.numeric(sys.frame(frame)$omega)
  ))
}

# Likelihoods of one outcome that one statement looks at are being compared. That needs the same rows.
note_compared <- function(frame) {
  for (fit in Filter(function(x) inherits(x, c("lm", "coxph", "logistf", "merMod")), arguments_of(NULL, frame))) {
    formula <- formula(fit)
    rows <- if (inherits(fit, "lm")) names(fit$residuals) else rownames(model.frame(fit))
    state$compared[[deparse1(formula)]] <- list(outcome = deparse1(formula[[2]]), rows = rows)
  }
}

send_compared <- function(code) {
  fits <- state$compared
  state$compared <- list()
  state$predictions <- 0L
  for (group in split(fits, vapply(fits, `[[`, "", "outcome"))) {
    rows <- lapply(group, `[[`, "rows")
    sizes <- lengths(rows)
    is_other <- !vapply(rows, setequal, NA, rows[[1]])
    if (!any(is_other)) next
    shown <- c(1, which(is_other)[1])
    emit("aside", place = state$place, code = code_text(code), value = list(
      method = "compared", formulas = as.list(names(group)[shown]), sizes = unname(sizes[shown])
    ))
  }
}

on_other_return <- function(value, name, frame) unseen(attempt({
  if (name == "predict") on_predict(value, frame)
  if (name == "BACprior.CV") on_omega_choice(value, frame)
  if (name %in% COMPARING_FUNCTIONS) note_compared(frame)
}))

# For the comments of a port: the statement's text, and the variables that it uses.
send_statement <- function(code, changed) {
  text <- attempt(as.character(attr(state$code, "srcref")[[state$position]]))
  is_assignment <- is.call(code) && deparse1(code[[1]]) %in% c("<-", "=") && is.name(code[[2]])
  uses <- all.names(if (is_assignment) code[[3]] else code)
  calls_own_function <- any(vapply(intersect(uses, variable_order), function(name) is.function(value_of(name)), NA))
  emit(
    "statement", place = state$place, text = as.list(text), uses = as.list(uses), changed = as.list(changed),
    is_compound = calls_own_function || any(c("for", "while", "function", "{", "%>%") %in% uses)
  )
  send_compared(code)
}
