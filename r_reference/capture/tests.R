# The record of each class of test. A table of tests is several of them.

numbers <- function(x) if (is.numeric(x)) as.numeric(x)

test <- function(name, p, statistic = NULL, df = NULL, ...) {
  kind("test", name = name, p = as.numeric(p), statistic = numbers(statistic[1]), df = numbers(df), ...)
}

several_tests <- function(names, p, statistic = NULL, ...) {
  rows <- which(!is.na(p))
  kind("several", parts = lapply(rows, function(k) test(names[k], p[k], statistic[k], ...)))
}

as_record.htest <- function(x, rows) {
  name <- if (is.character(x[["method"]])) gsub("\\s+", " ", x[["method"]][1]) else class(x)[1]
  if (!length(x$p.value)) return(estimates(name, x$estimate, NULL))
  degrees <- x$parameter[grepl("df", names(x$parameter), ignore.case = TRUE)]
  test(name, x$p.value[1], x[["statistic"]], if (length(degrees)) degrees, estimate = numbers(x[["estimate"]]))
}

# The samples that a test was given, from the frame of its call. They tell other data from another test.
samples_in <- function(frame_number) attempt({
  frame <- sys.frame(frame_number)
  arguments <- names(formals(sys.function(frame_number)))
  first <- frame[[if (is.null(frame[["x"]])) "formula" else "x"]]
  if (inherits(first, "formula")) {
    stopifnot(!"subset" %in% eval(quote(...names()), frame))
    columns <- model.frame(first, Find(is.data.frame, eval(quote(list(...)), frame)))
    samples <- if (length(first) == 3) split(columns[[1]], columns[[2]], drop = TRUE) else as.list(columns)
  } else {
    others <- if ("..." %in% arguments) eval(quote(list(...)), frame)
    unnamed <- if (!any(nzchar(names(others)[1]))) others[1]
    second <- c(mget(intersect(c("y", "n"), arguments), frame), list(others[["y"]]), unnamed)
    second <- Find(function(value) is.atomic(value) && length(value) > 0 && !identical(value, TRUE), second)
    is_grouping <- length(second) == length(first) && (!is.numeric(second) || !is.numeric(first))
    if (is.list(first)) {
      samples <- first
    } else if (is_grouping) {
      samples <- if (is.numeric(first)) split(first, second, drop = TRUE) else list(table(first, second))
    } else {
      samples <- c(list(first), if (is.numeric(second)) list(second))
    }
  }
  stopifnot(vapply(samples, is.numeric, NA), sum(lengths(samples)) <= 1e6)
  lapply(unname(samples), function(sample) structure(as.numeric(sample), dim = if (is.matrix(sample)) dim(sample)))
})

as_record.survdiff <- function(x, rows) {
  df <- sum(rowSums(as.matrix(x$exp)) > 0) - 1
  test("Log-rank test", pchisq(x$chisq, df, lower.tail = FALSE), x$chisq, df)
}

p_column <- function(table) grep("^(Pr ?\\(|P\\(>|p[-. ]?(value|adj)?$)", colnames(table), ignore.case = TRUE)[1]

# Such as anova() gives, with a row for each term.
table_of_tests <- function(table, labels = rownames(table), ...) {
  force(labels)
  if (is.na(p_column(table))) return(kind("several", parts = list()))
  headings <- c("F value", "F", "F-value", "approx F", "Chisq", "chisq", "LR Chisq", "LRT", "LR stat.", "statistic")
  table <- as.data.frame(unclass(table), check.names = FALSE)[!duplicated(colnames(table))]
  heading <- intersect(headings, names(table))[1]
  statistic <- if (!is.na(heading)) table[[heading]]
  labels <- sub("^(\\d+)$", "model \\1", trimws(labels))
  several_tests(paste("test of", labels), table[[p_column(table)]], statistic, ...)
}

joined <- function(records) kind("several", parts = unlist(lapply(unname(records), `[[`, "parts"), recursive = FALSE))

# rstatix rounds what it returns.
as_record.anova <- as_record.anova.lme <- as_record.rstatix_test <- function(x, rows) {
  if (inherits(x, "rstatix_test")) table_of_tests(x, x[[1]], rounded = TRUE) else table_of_tests(x)
}

as_record.summary.aov <- function(x, rows) joined(lapply(x, table_of_tests))

# ptukey is accurate to about 1e-8, and not in proportion to the p-value.
as_record.TukeyHSD <- function(x, rows) joined(lapply(x, table_of_tests, resolution = 1e-8))

as_record.summary.manova <- function(x, rows) table_of_tests(x$stats)

as_record.cox.zph <- function(x, rows) table_of_tests(x$table)

as_record.pairwise.htest <- function(x, rows) {
  several_tests(outer(rownames(x$p.value), colnames(x$p.value), paste, sep = " - "), x$p.value)
}
