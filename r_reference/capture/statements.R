# Follow the script from one top-level statement to the next, and send its variables at the end.

variable_order <- character()
variable_places <- character()
loop_counters <- character()

# Rscript runs a script as far as its first syntax error.
parse_leniently <- function(lines) {
  lines <- iconv(lines, "UTF-8", "UTF-8", sub = "?")
  repeat {
    code <- attempt(parse(text = lines, keep.source = TRUE))
    if (!is.null(code)) return(code)
    lines <- lines[-length(lines)]
  }
}

tokens_of <- function(code) {
  tokens <- utils::getParseData(code)
  if (is.null(tokens)) list(token = character(), text = character()) else tokens
}

# `describe` gives the place of a line of this code.
begin_code <- function(code, describe) {
  state$code <- code
  state$describe <- describe
  state$tokens <- tokens_of(code)
  state$position <- 0L
  watch_code(state$tokens)
}

begin_statement <- function() {
  state$position <- state$position + 1L
  state$statement <- state$statement + 1L
  state$slots <- list()
  state$printers <- list()
  state$seed <- globalenv()$.Random.seed
  if (state$position > length(state$code)) {
    state$place <- ""
  } else {
    state$lines <- attr(state$code, "srcref")[[state$position]][c(1, 3)]
    state$place <- state$describe(state$lines[1])
  }
  emit("begins", place = state$place)
}

# A call's own line if it can be told, and otherwise its statement's.
place_of <- function(name, call) {
  tokens <- state$tokens
  calls <- which(tokens$token == "SYMBOL_FUNCTION_CALL" & tokens$text == name)
  inside <- calls[tokens$line1[calls] >= state$lines[1] & tokens$line1[calls] <= state$lines[2]]
  if (length(inside) == 1) return(state$describe(tokens$line1[inside]))
  for (k in c(inside, setdiff(calls, inside))) {
    whole_call <- tokens$parent[tokens$id == tokens$parent[k]]
    if (identical(attempt(str2lang(utils::getParseText(tokens, whole_call))), call)) {
      return(paste0(state$describe(tokens$line1[k]), if (!k %in% inside) paste(", called from", state$place)))
    }
  }
  state$place
}

# The variables that a statement assigns to, outside the functions that it defines.
assigned_in <- function(code) {
  if (!is.call(code) || !is.name(code[[1]])) return(NULL)
  operator <- as.character(code[[1]])
  if (operator %in% c("<-", "=", "<<-")) {
    name <- all.vars(code[[2]])[1]
    loop_counters <<- setdiff(loop_counters, name)
    return(c(name, assigned_in(code[[3]])))
  }
  if (operator == "for") loop_counters <<- c(loop_counters, as.character(code[[2]]))
  if (operator %in% c("{", "(", "if", "for", "while", "repeat")) unlist(lapply(as.list(code)[-1], assigned_in))
}

# Not a promise or an active binding that the script itself left alone.
value_of <- function(name) {
  if (exists(name, globalenv(), inherits = FALSE) && !bindingIsActive(name, globalenv())) globalenv()[[name]]
}

users_files <- function(paths) {
  folders <- c(R.home(), .libPaths(), tempdir(), dirname(job$events), "/etc", "/proc", "/sys", "/usr/share")
  paths <- normalizePath(paths[file.exists(paths) & !dir.exists(paths)], "/")
  for (folder in normalizePath(folders, "/", FALSE)) paths <- paths[!startsWith(paths, paste0(folder, "/"))]
  paths
}

end_statement <- function(code, value, visible) {
  changed <- unseen({
    present <- ls(globalenv(), sorted = FALSE)
    fresh <- sort(setdiff(present, variable_order))
    variable_order <<- c(variable_order, fresh)
    intersect(c(assigned_in(code), fresh), present)
  })
  variable_places[changed] <<- state$place
  if (visible) capture_printed(value, code)
  for (name in changed) capture_results_in(value_of(name), code, name)
  unseen({
    for (slot in unlist(state$slots)) send_tally(slot)
    state$slots <- list()
    files <- users_files(names(opened_files))
    rm(list = names(opened_files), envir = opened_files)
    # What was just read is the subjects' data, which a golden file must not hold, though the script may drop it later.
    tables <- if (length(files) && job$send_tables) Filter(is.data.frame, lapply(changed, value_of))
    if (job$specify) send_statement(code, changed)
    drew <- !identical(state$seed, globalenv()$.Random.seed)
    emit("ends", random = drew, changed = as.list(changed), files = as.list(files), tables = lapply(tables, plain_table))
    if (!identical(state$libraries, .libPaths())) await_packages()
  })
}

# However R ends, short of being killed.
finish <- function(...) {
  if (Sys.getpid() != state$process || !isTRUE(state$watching)) return()
  end_statement(NULL, NULL, FALSE)
  unseen({
    for (name in intersect(variable_order, ls(globalenv()))) {
      x <- value_of(name)
      if (is.null(x) || is.function(x) || is.language(x) || is.environment(x)) next
      if (name %in% loop_counters && !is_result(x)) next
      emit("variable", name = name, place = variable_places[[name]], value = convert(x))
      for (column in if (is.data.frame(x) && !is_result(x)) names(x)) {
        if (!is.list(x[[column]]) || !length(results_in(x[[column]]))) next
        emit("variable", name = paste0(name, "$", column), place = variable_places[[name]], value = convert(x[[column]]))
      }
    }
    # A compiled reader may open a file unseen, so any string in the code that names a file counts too.
    named <- state$strings[nchar(state$strings, "bytes") < 500]
    packages <- sort(loadedNamespaces())
    versions <- c(list(R = as.character(getRversion())), lapply(setNames(nm = packages), function(package) {
      unname(getNamespaceVersion(package))
    }))
    emit("finished", files = as.list(users_files(named)), versions = versions, warnings = as.list(state$warnings))
  })
}

follow_script <- function() {
  begin_code(parse_leniently(readLines(job$script)), function(line) paste("line", line))
  begin_statement()
  addTaskCallback(function(code, value, ok, visible) {
    # R drops a callback that fails, and carries on. The script must not then pass for watched.
    state$watching <- FALSE
    end_statement(code, value, visible)
    unseen(begin_statement())
    state$watching <- TRUE
  }, name = "covadjust")
}

start_watching <- function() {
  options(device = function(...) grDevices::pdf(NULL))
  list2env(as.list(job$given), globalenv())
  reg.finalizer(state, finish, onexit = TRUE)
  unseen({
    if (job$format == "script") follow_script() else setHook("covadjust notebook", run_notebook)
    watch_base()
  })
  state$watching <- TRUE
}
