# Turn R's objects into plain vectors and lists. A list with a ".kind" is one of the records of ports/records.py.

MOST_CELLS <- 1e7  # of one variable
MOST_ITEMS <- 1000  # of one list
MOST_DEPTH <- 10

kind <- function(.kind, ...) {
  parts <- list(...)
  c(list(.kind = .kind), parts[!vapply(parts, is.null, NA)])
}

skipped <- function(...) kind("skipped", reason = paste0(...))

attempt <- function(code) tryCatch(code, error = function(e) NULL)

# Users add their own classes by defining covadjust_value.theirclass in a converters file.
covadjust_value <- function(x) UseMethod("covadjust_value")

has_converter <- function(x) {
  any(vapply(paste0("covadjust_value.", class(x)), exists, NA, envir = environment(kind), inherits = FALSE))
}

# A failure is a value that says so.
convert <- function(x, depth = 0) {
  tryCatch({
    if (has_converter(x)) x <- covadjust_value(x)
    plain(x, depth)
  }, error = function(e) skipped("converting the class '", class(x)[1], "' failed"))
}

plain <- function(x, depth) {
  if (is.null(x)) return(NULL)
  if (is_result(x)) return(reference_to(x))
  if (is.data.frame(x)) return(plain_table(x))
  if (is.atomic(x) || inherits(x, "POSIXlt")) return(plain_array(x))
  if (inherits(x, "bootci")) return(bootstrap_limits(x))
  if (inherits(x, "power.htest")) return(kind("result", n = c(x[["n"]], x[["n1"]], x[["N"]])[1], power = x[["power"]]))
  if (is.object(x) || !is.list(x)) return(skipped("no converter for the class '", class(x)[1], "'"))
  if (is_omega_choice(x)) return(kind("result", best = x[[1]], criterion = unname(x[[2]])))
  if (length(x) > MOST_ITEMS || depth >= MOST_DEPTH) return(skipped("the list is too long or too deep"))
  if (length(results_in(x)) > MOST_KEPT) return(skipped("its fits are compared where they were made"))
  lapply(x, convert, depth = depth + 1)
}

plain_array <- function(x) {
  if (length(x) > MOST_CELLS) return(skipped("it has too many values"))
  if (is.complex(x) || is.raw(x)) return(skipped("no converter for the type '", typeof(x), "'"))
  values <- plain_vector(x)
  if (is.object(values)) return(values)
  attributes(values) <- attributes(x)[intersect(c("names", "dim", "dimnames"), names(attributes(x)))]
  if (is.table(x) && is.integer(x)) kind("counts", table = values) else values
}

plain_vector <- function(x) {
  if (is.factor(x)) {
    labels <- as_meant(levels(x))
    labels[is.na(labels)] <- "NA"  # the level that addNA() makes
    return(structure(as.integer(x), levels = make.unique(labels), class = intersect(c("ordered", "factor"), class(x))))
  }
  if (inherits(x, "Date")) return(structure(as.numeric(x), class = "Date"))
  if (inherits(x, "POSIXt")) {  # in days, by the clock of its own zone
    clock <- as.POSIXlt(x)
    seconds <- clock$hour * 3600 + clock$min * 60 + clock$sec
    return(structure(as.numeric(as.Date(clock)) + seconds / 86400, class = "Date"))
  }
  if (inherits(x, "integer64")) return(as.double(x))
  attributes(x) <- NULL
  if (is.character(x)) as_meant(x) else x
}

# R keeps the bytes of a Latin-1 file that it read as UTF-8.
as_meant <- function(text) {
  misread <- !validEnc(text)
  text[misread] <- iconv(text[misread], "latin1", "UTF-8")
  text
}

plain_table <- function(x) {
  if (prod(dim(x)) > MOST_CELLS) return(skipped("it has too many values"))
  given <- unclass(x)
  columns <- list()
  for (j in seq_along(given)) columns <- c(columns, plain_columns(given[[j]], names(given)[j]))
  names(columns) <- make.unique(as.character(names(columns)))
  labels <- attr(x, "row.names")
  structure(columns, class = "data.frame", row.names = if (is.character(labels)) labels else .set_row_names(nrow(x)))
}

# A matrix gives several columns, and labelled codes give two: the codes, and their text. A list-column gives its
# values if each is single. Fits and tests in one are captured apart from the table.
plain_columns <- function(column, name) {
  if (is.data.frame(column) || is.matrix(column) && ncol(column) > 1) {
    parts <- as.list(plain_table(as.data.frame(unclass(column))))
    return(setNames(parts, paste(name, names(parts), sep = ".")))
  }
  if (is.list(column) && !is.object(column) && all(lengths(column) == 1)) column <- unlist(column, recursive = FALSE)
  if (!typeof(column) %in% c("logical", "integer", "double", "character") && !inherits(column, "POSIXlt")) return(NULL)
  values <- plain_vector(column)
  labels <- attr(column, "labels", exact = TRUE)
  if (is.null(names(labels))) return(setNames(list(values), name))
  text <- names(labels)[match(values, labels)]
  setNames(list(values, ifelse(is.na(text), as.character(values), text)), c(name, paste(name, "(labels)")))
}

bootstrap_limits <- function(x) {
  ends <- function(limits) if (!is.null(limits)) unname(limits[1, ncol(limits) - 1:0])
  kind("result", percentile = ends(x$percent), basic = ends(x$basic), normal = ends(x$normal), bca = ends(x$bca))
}

# BACprior's results have no class.
is_omega_choice <- function(x) length(x) == 2 && identical(names(x)[1], "best")

is_bacprior <- function(x) identical(colnames(x[["results"]]), c("omega", "Posterior mean", "Standard deviation"))
