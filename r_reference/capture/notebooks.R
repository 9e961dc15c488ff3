# Run a notebook's R code statement by statement. knitr reads the chunks and their options; nothing is rendered.

run_chunk <- function(lines, describe, goes_on = FALSE) {
  unseen(emit("begins", place = describe(1)))
  code <- parse(text = lines, keep.source = TRUE)
  unseen(begin_code(code, describe))
  for (statement in parse(text = lines, keep.source = FALSE)) {
    unseen(begin_statement())
    result <- list(value = NULL, visible = FALSE)
    if (goes_on) {
      try(result <- withVisible(eval(statement, globalenv())))
    } else {
      result <- withVisible(eval(statement, globalenv()))
    }
    if (result$visible) print(result$value)
    end_statement(statement, result$value, result$visible)
  }
}

run_cells <- function() {
  for (cell in job$cells) run_chunk(cell$code, function(line) paste0(cell$place, ", line ", line), cell$goes_on)
}

run_markdown <- function() {
  if (!requireNamespace("knitr", quietly = TRUE)) stop("there is no package called 'knitr'", call. = FALSE)
  document <- readLines(job$script, encoding = "UTF-8", warn = FALSE)
  fences <- grep("^[\t >]*```+\\s*\\{[a-zA-Z0-9_]+([ ,].*)?\\}\\s*$", document)
  parameters <- if (any(startsWith(document, "params:"))) knitr::knit_params(document)
  if (length(parameters)) assign("params", lapply(parameters, `[[`, "value"), globalenv())

  chunk <- 0
  knitr::opts_hooks$set(engine = function(options) {
    if (!isTRUE(knitr::opts_knit$get("child"))) chunk <<- chunk + 1
    is_r <- tolower(options$engine) == "r"
    if (options$engine %in% c("python", "ojs", "mermaid", "dot")) options[c("engine", "eval")] <- list("asis", FALSE)
    if (is_r) options$engine <- "R"
    options$cache <- FALSE  # a cached chunk would fit nothing
    options
  })
  knitr::knit_hooks$set(evaluate = function(code, ...) {
    options <- knitr::opts_current$get()
    label <- if (!startsWith(options$label, "unnamed-chunk")) paste0(" (", options$label, ")")
    after_fence <- fences[chunk] + seq_len(length(code) + 50)  # past the chunk's options
    first <- after_fence[match(trimws(code[1]), trimws(document[after_fence]))]
    describe <- function(line) paste0("chunk ", chunk, label, if (!is.na(first)) paste(", line", first + line - 1))
    run_chunk(code, describe, goes_on = isTRUE(options$error))
    list()
  })
  scratch <- tempfile()
  knitr::render_markdown()
  knitr::opts_chunk$set(error = FALSE, fig.path = scratch, cache.path = scratch, dev = "pdf")
  knitr::opts_chunk$set(job$chunk_defaults)
  knitr::knit(job$script, tempfile(), envir = globalenv(), quiet = TRUE)
}

run_notebook <- function() {
  if (job$format == "markdown") run_markdown() else run_cells()
  invisible()
}
