# Tell covadjust what the script makes. Events are appended to a file as they happen, so a crash loses nothing.

MOST_KEPT <- job$most_kept  # values of one place that are kept whole. All of them count in its tally
MOST_CELLS_KEPT <- 2e7  # of the designs of one place
MOST_CALLS <- 30  # distinct calls of one function in one statement that are places of their own
MOST_PRINTERS <- 500  # distinct calls that print in one statement, which may be a whole sourced file
ERROR_ARGUMENTS <- c("vcov", "vcov.", "robust", "cluster", "se", "dispersion")  # of a summary

state <- new.env()
state$busy <- FALSE
state$process <- Sys.getpid()
state$statement <- 0L
state$place <- ""
state$slots <- list()  # by function: the places of the present statement
state$printers <- list()  # the calls that have printed in the present statement
state$predictions <- 0L
state$compared <- list()
known_results <- new.env()

# Our own work must not show: not in the random stream, in a warning, or in what the hooks see. It runs too few times
# to repay compiling.
unseen <- function(code) {
  seed <- globalenv()$.Random.seed
  level <- compiler::enableJIT(0)
  state$busy <- TRUE
  on.exit({
    state$busy <- FALSE
    compiler::enableJIT(level)
    if (!is.null(seed)) assign(".Random.seed", seed, globalenv())
  })
  suppressMessages(suppressWarnings(code))
}

# Each forked process has its own file.
emit <- function(event, ...) {
  connection <- file(file.path(job$events, Sys.getpid()), "ab")
  on.exit(close(connection))
  serialize(list(event = event, statement = state$statement, ...), connection, xdr = FALSE, version = 2)
}

note_warning <- function(warning) {
  if (length(state$warnings) < MOST_KEPT) state$warnings <- union(state$warnings, conditionMessage(warning))
}

code_text <- function(code) substr(deparse(code, 500L, nlines = 1L), 1, 200)

# What tells a result from all others: the first part is for its estimates alone, which its summary shares.
key_of <- function(record) {
  total <- function(x) {
    numbers <- as.numeric(rapply(list(x), as.numeric, c("numeric", "integer")))
    sprintf("%.11g", sum(asinh(numbers), na.rm = TRUE))
  }
  in_order <- function(x) total(x * seq_along(x))  # so that the same terms in another order are another fit
  if (identical(record[[".kind"]], "model")) return(c(total(record[["coef"]]), in_order(record[["se"]])))
  c(total(record), if (identical(record[[".kind"]], "skipped")) record$reason else "")
}

# In place of a result that was captured when it was made.
reference_to <- function(x) {
  record <- record_of(x, rows = FALSE)
  key <- paste(key_of(record), collapse = " ")
  if (is.null(known_results[[key]])) record else kind("reference", key = key)
}

# The same number as ports/records.py's `fingerprint`. The usual classes take a short way, since loops make many.
fingerprint <- function(x) {
  if (inherits(x, c("lm", "coxph")) && is.numeric(x$coefficients)) return(sum(asinh(x$coefficients), na.rm = TRUE))
  if (inherits(x, "htest")) return(sum(asinh(log(x$p.value + 1e-300)), na.rm = TRUE))
  record <- unseen(record_of(x, rows = FALSE))
  parts <- if (identical(record[[".kind"]], "several")) record$parts else list(record)
  values <- lapply(parts, function(part) c(part[["coef"]], part[["survival"]], log(part[["p"]] + 1e-300)))
  sum(asinh(as.numeric(unlist(values))), na.rm = TRUE)
}

slot_for <- function(name, call) {
  slots <- state$slots[[name]]
  for (slot in slots) if (identical(slot$call, call)) return(slot)
  if (length(slots) >= MOST_CALLS) return(slot)
  slot <- list2env(list(call = call, kept = 0L, cells = 0, tally = numeric(3), process = Sys.getpid()))
  unseen({
    slot$text <- code_text(call)
    slot$id <- paste(state$statement, name, length(slots))
    slot$place <- place_of(name, call)
  })
  state$slots[[name]] <- c(slots, slot)
  slot
}

send_tally <- function(slot) {
  emit("tally", slot = slot$id, tally = slot$tally)
  slot$tally <- numeric(3)
}

# `frame` numbers the frame of the call that made it, if a hook saw that.
capture_result <- function(x, slot, frame = NULL) {
  process <- Sys.getpid()
  if (slot$process != process) {  # a fork, whose parent sends what was counted so far
    slot$process <- process
    slot$tally <- numeric(3)
  }
  value <- fingerprint(x)
  slot$tally <- slot$tally + c(1, value, value^2)
  if (slot$kept < MOST_KEPT) {
    unseen({
      record <- record_of(x, rows = slot$cells < MOST_CELLS_KEPT)
      key <- key_of(record)
      known_results[[key[1]]] <- known_results[[paste(key, collapse = " ")]] <- TRUE
      if (inherits(x, "htest") && !is.null(frame)) record$samples <- samples_in(frame)
      slot$key <- paste(key, collapse = " ")
      slot$kept <- slot$kept + 1L
      slot$cells <- slot$cells + length(record[["x"]])
      emit("result", slot = slot$id, place = slot$place, code = slot$text, key = slot$key, value = record)
      if (job$specify) emit_specification(x, slot, frame)
    })
  } else {
    state$overflowed <- TRUE
  }
  slot$last <- x
  if (process != state$process) unseen(send_tally(slot))
}

# No error of ours may stop the script, and the result must not vanish.
emit_failure <- function(x, slot) {
  record <- skipped("converting the class '", class(x)[1], "' failed")
  emit("result", slot = slot$id, place = slot$place, code = slot$text, key = slot$id, value = record)
}

is_known <- function(x) !is.null(known_results[[paste(key_of(record_of(x, rows = FALSE)), collapse = " ")]])

# Results that no hook saw: those of unknown functions, or from files or other processes. Those that one did see get
# their names here.
capture_results_in <- function(value, code, name = NULL) {
  found <- unseen(results_in(value))
  if (length(found) > MOST_KEPT && isTRUE(state$overflowed) && !is.na(unseen(Position(is_known, found)))) return()
  for (k in seq_along(found)) {
    key <- key_of_seen(found[[k]])
    if (is.null(key)) key <- capture_if_new(found[[k]], code, k <= MOST_KEPT)
    if (!is.null(name) && k <= MOST_KEPT) unseen(emit("named", name = name, path = names(found)[k], key = key))
  }
}

# Of the last result of a place in this statement. Past those that are kept, it is the key of the last that was.
key_of_seen <- function(x) {
  for (slot in unlist(state$slots)) {
    if (!identical(slot$last, x)) next
    if (slot$kept == MOST_KEPT) known_results[[unseen(paste(key_of(record_of(x, rows = FALSE)), collapse = " "))]] <- TRUE
    return(slot$key)
  }
  NULL
}

# A summary of a known fit is not new, unless it was asked for other errors.
capture_if_new <- function(x, code, look_up) {
  key <- if (look_up) unseen(key_of(record_of(x, rows = FALSE))) else "unknown"
  whole_key <- paste(key, collapse = " ")
  is_summary <- any(grepl("summary|confint", class(x)[1], ignore.case = TRUE))
  is_summary <- is_summary && !any(names(code) %in% ERROR_ARGUMENTS)
  if (is.null(known_results[[if (is_summary) key[1] else whole_key]])) capture_result(x, slot_for("value", code))
  whole_key
}

printer_for <- function(code) {
  for (printer in state$printers) if (identical(printer$code, code)) return(printer)
  if (length(state$printers) >= MOST_PRINTERS) return(printer)
  printer <- list2env(list(code = code, count = 0))
  state$printers <- c(state$printers, printer)
  printer
}

# Counts one more print of a call. The first that is not kept leaves a note, so that the rest do not pass unseen.
has_room <- function(code) {
  printer <- printer_for(code)
  printer$count <- printer$count + 1
  if (printer$count == job$most_printed + 1) {
    unseen(emit("printed", place = state$place, code = code_text(code), value = skipped(job$more_printed)))
  }
  printer$count <= job$most_printed
}

capture_printed <- function(x, code) {
  if (!has_room(code)) return()
  capture_results_in(x, code)
  unseen({
    if (is_result(x)) emit("shown", key = key_of(record_of(x, rows = FALSE))[1])
    value <- shown_values(x)
    if (!is.null(value)) emit("printed", place = state$place, code = code_text(code), value = value)
  })
}

# What printing an object shows beyond the record of a fit or a test. NULL if that is nothing, or is data.
shown_values <- function(x) {
  if (inherits(x, "gt_tbl")) x <- x[["_data"]]
  if (inherits(x, "summary.survfit")) return(convert(survival_table(x)))
  if (inherits(x, "htest") && has_own_interval(x)) return(convert(setNames(x$conf.int[1:2], c("lower", "upper"))))
  if (is_result(x) || inherits(x, PLOT_CLASSES)) return(NULL)
  if (is.atomic(x) || is.data.frame(x)) return(if (NROW(x) * NCOL(x) <= 1e4 && length(x) > 0) convert(x))
  if (is.list(x) && (!is.object(x) || any(vapply(x, is.numeric, NA)))) convert(x)
}

# A t-test's 95% interval follows from its estimate, statistic and degrees of freedom.
has_own_interval <- function(x) {
  follows <- identical(names(x$statistic), "t") && identical(attr(x$conf.int, "conf.level"), 0.95)
  is.numeric(x$conf.int) && !follows
}

survival_table <- function(x) {
  columns <- list(time = x$time, estimate = x$surv, se = x$std.err, lower = x$lower, upper = x$upper)
  as.data.frame(Filter(function(column) is.numeric(column) && !is.matrix(column), columns))
}

capture_text <- function(items, code) {
  if (!all(vapply(items, is.atomic, NA)) || sum(lengths(items)) > 1000) return()
  capture_printed(paste(unlist(lapply(items, as.character)), collapse = " "), code)
}
