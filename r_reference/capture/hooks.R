# Watch the functions that the script names. A watched function keeps its own frame, arguments and call: only a line is
# added to its body. So match.call(), update() and a fit's environment are as they would be unwatched.

# Watched besides every function that has a formula argument or "test" in its name.
FITTING_FUNCTIONS <- c(
  "anova", "Anova", "drop1", "add1", "step", "stepAIC", "backward", "forward", "flic", "flac", "aov", "TukeyHSD",
  "survfit", "cox.zph", "lme", "gls", "emmeans", "lsmeans", "emtrends", "contrast", "glht", "pool", "boot", "cv.glm",
  "linearHypothesis", "svyglm", "svycoxph", "svychisq", "avg_comparisons", "avg_slopes", "avg_predictions",
  "comparisons", "slopes", "predictions", "hypotheses", "tmle", "BACprior.lm", "rq", "glmnet", "cv.glmnet"
)
FORMULA_ARGUMENTS <- c("formula", "fml", "fixed", "form", "Formula")
# These pass the user's calls on, as in lapply(formulas, lm).
RELAYS <- c("base", "purrr", "rlang", "magrittr", "dplyr", "parallel", "plyr", "furrr", "future.apply", "pbapply")
# These evaluate code that the user wrote.
EVALUATORS <- c("with.default", "within.data.frame", "local")
# Their functions never fit, and some are called very often.
UNWATCHED <- c(RELAYS, "methods", "utils", "graphics", "grDevices", "ggplot2", "data.table", "testthat")
# By function, the argument that names a file. Compiled readers and writers expand their paths through these too.
OPENERS <- c(
  file = "description", gzfile = "description", bzfile = "description", xzfile = "description",
  normalizePath = "path", path.expand = "path"
)

watched_names <- character()
awaited_packages <- character()
opened_files <- new.env()

# Some functions replace all their exit code, and so ours has to be set again.
keeping_exit <- function(code, line) {
  if (!is.call(code) || identical(code[[1]], quote(`function`)) || !"on.exit" %in% all.names(code)) return(code)
  if (identical(code[[1]], quote(on.exit))) return(if (length(code) <= 2) call("{", code, line) else code)
  for (k in seq_along(code)) if (is.call(code[[k]])) code[[k]] <- keeping_exit(code[[k]], line)
  code
}

add_line <- function(name, home, line) {
  original <- home[[name]]
  code <- body(original)
  if (identical(line[[1]], quote(on.exit))) code <- keeping_exit(code, line)
  changed <- original
  # R does not compile a function that may call browser(). Compiling a large one takes longer than most fits.
  body(changed) <- call("{", quote(if (FALSE) browser()), line, code)
  attributes(changed) <- c(attributes(original), list(watched = TRUE))
  attached <- intersect(paste0("package:", environmentName(home)), search())
  for (holder in c(home, lapply(attached, as.environment))) {
    if (!identical(holder[[name]], original)) next
    unlockBinding(name, holder)
    holder[[name]] <- changed
    lockBinding(name, holder)
  }
}

watch_package <- function(package, names) {
  if (package %in% UNWATCHED) return()
  home <- asNamespace(package)
  # What update() fits is seen by the hook of the function that it calls.
  for (name in setdiff(intersect(names, getNamespaceExports(home)), "update")) {
    candidate <- home[[name]]
    if (typeof(candidate) != "closure" || isS4(candidate) || !is.null(attr(candidate, "watched"))) next
    takes_formula <- any(FORMULA_ARGUMENTS %in% names(formals(candidate))) || !is.null(home[[paste0(name, ".formula")]])
    is_audited <- job$specify && name %in% c(COMPARING_FUNCTIONS, "predict", "BACprior.CV")
    if (!(takes_formula || is_audited || name %in% FITTING_FUNCTIONS || grepl("[tT]est$", name))) next
    hook <- bquote(.(on_return)(returnValue(NULL), .(name), sys.call(), sys.nframe(), parent.frame()))
    add_line(name, home, bquote(on.exit(.(hook), add = TRUE)))
  }
}

# Packages that load later are watched as they load.
await_packages <- function(names = NULL) {
  for (package in setdiff(c(list.files(.libPaths()), names), awaited_packages)) {
    setHook(packageEvent(package, "onLoad"), on_load)
    awaited_packages <<- c(awaited_packages, package)
  }
  state$libraries <- .libPaths()
}

on_load <- function(package, ...) {
  if (state$busy) watch_package(package, watched_names) else unseen(watch_package(package, watched_names))
}

# `tokens` are those of some code that is about to run.
watch_code <- function(tokens) {
  strings <- gsub("^.|.$", "", tokens$text[tokens$token == "STR_CONST"])
  symbols <- gsub("`", "", tokens$text[tokens$token %in% c("SYMBOL", "SYMBOL_FUNCTION_CALL", "SYMBOL_PACKAGE")])
  fresh <- setdiff(c(symbols, strings), c(watched_names, ""))
  watched_names <<- c(watched_names, fresh)
  state$strings <- c(state$strings, strings)
  for (package in loadedNamespaces()) watch_package(package, fresh)
  await_packages(fresh[grepl("^[[:alpha:]][[:alnum:].]+$", fresh)])
}

is_users_environment <- function(environment) !isNamespace(topenv(environment, NULL))

called_by_user <- function(frame, caller) {
  parents <- NULL
  while (!is_users_environment(caller)) {
    if (!environmentName(topenv(caller, NULL)) %in% RELAYS) return(FALSE)
    if (is.null(parents)) parents <- sys.parents()
    frame <- parents[frame]
    if (frame == 0 || parents[frame] >= frame) return(TRUE)
    caller <- sys.frame(parents[frame])
  }
  TRUE
}

# step() and its like evaluate the user's own call again, in the user's own environment. Those refits are theirs.
is_refit <- function(frame, caller) {
  if (frame < 4 || !identical(sys.call(frame - 1)[[1]], quote(eval))) return(FALSE)
  for (earlier in (frame - 3):1) {
    called <- sys.call(earlier)[[1]]
    name <- if (is.name(called)) as.character(called) else ""
    if (startsWith(name, "update") || name %in% EVALUATORS || identical(sys.frame(earlier), caller)) return(FALSE)
    if (name == "with.mids") return(!job$specify)  # a port has other imputations, but `check` can use R's own
    watched <- sys.function(earlier)
    if (!is.null(attr(watched, "watched"))) return(!identical(environment(watched), .BaseNamespaceEnv))
  }
  FALSE
}

on_return <- function(value, name, call, frame, caller) {
  if (state$busy || is.null(value) || !called_by_user(frame, caller) || is_refit(frame, caller)) return()
  if (job$specify) on_other_return(value, name, frame)
  tryCatch({
    if (is_result(value)) {
      capture_result(value, slot_for(name, call), frame)
    } else if (is.list(value)) {
      capture_results_in(value, call)
    }
  }, error = function(e) unseen(emit_failure(value, slot_for(name, call))))
}

on_print <- function(x, call, caller) {
  is_automatic <- is.function(call[[1]])  # R prints a statement's value so, and the end of the statement sees that
  if (!state$busy && !is_automatic && is_users_environment(caller)) capture_printed(x, call)
}

# `items` is evaluated only for the user's own calls.
on_text <- function(items, call, caller, to_console = TRUE) {
  if (!state$busy && is_users_environment(caller) && to_console) capture_text(items, call)
}

on_open <- function(path) {
  if (state$busy || !is.character(path)) return()
  for (name in path[!is.na(path) & nzchar(path) & nchar(path, "bytes") < 2000]) {
    if (!grepl("^([/~]|[A-Za-z]:)", name, useBytes = TRUE)) name <- paste0(getwd(), "/", name)
    opened_files[[name]] <- TRUE
  }
}

on_source <- function(file) {
  if (state$busy || !is.character(file) || !file.exists(file[1])) return()
  unseen(watch_code(tokens_of(parse_leniently(readLines(file[1])))))
}

watch_base <- function() {
  home <- baseenv()
  for (name in names(OPENERS)) add_line(name, home, bquote(.(on_open)(.(as.name(OPENERS[[name]])))))
  for (name in c("source", "sys.source")) add_line(name, home, bquote(if (!missing(file)) .(on_source)(file)))
  add_line("print", home, bquote({ x; .(on_print)(x, sys.call(), parent.frame()) }))
  add_line("cat", home, bquote(.(on_text)(list(...), sys.call(), parent.frame(), identical(file, ""))))
  add_line("message", home, bquote(.(on_text)(list(...), sys.call(), parent.frame())))
}
