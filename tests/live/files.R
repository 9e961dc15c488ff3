# Files as R writes them, for test_files_from_r.py.

library(haven)

write_every_format <- function(data, folder) {
  data$word <- as.character(data$word)
  data$when <- as.Date(data$when)
  at <- function(name) file.path(folder, name)
  write.csv(data, at("plain.csv"))
  write.csv2(data, at("german.csv"), row.names = FALSE, fileEncoding = "CP1252", na = "")
  write.table(data, at("table.tsv"), sep = "\t", qmethod = "double")
  for (compress in c("gzip", "bzip2", "xz")) saveRDS(data, at(paste0("factors-", compress, ".rds")), compress = compress)
  saveRDS(data, at("factors-ascii.rds"), ascii = TRUE, compress = FALSE)
  writeBin(serialize(data, NULL, xdr = FALSE), at("factors-native.rds"))
  save(data, file = at("factors.RData"))
  save(data, file = at("factors-old.rda"), version = 2, ascii = TRUE)
  write_dta(data, at("factors.dta"))
  blank <- transform(data, word = ifelse(is.na(word), "", word))
  write_sav(blank, at("factors.sav"))
  write_sav(blank, at("factors.zsav"), compress = "zsav")
  blank$site <- ifelse(is.na(data$site), "", as.character(data$site))
  write_xpt(blank, at("plain.xpt"))
  suppressWarnings(write_sas(blank, at("plain.sas7bdat")))
  NULL
}

# A workspace with a frame of awkward columns, among objects of every kind. Gives lm()'s fit on each column.
write_awkward_workspace <- function(path, ...) {
  set.seed(1)
  n <- 60
  pick <- function(values) sample(rep_len(values, n))
  with_contrasts <- function(value, ...) `contrasts<-`(factor(pick(c("a", "b", "c"))), ..., value = value)
  d <- data.frame(y = rnorm(n), twice = rnorm(n), twice = rnorm(n), check.names = FALSE)
  d$rising <- 1:n
  d$falling <- n:1
  d$doubles <- as.numeric(n:1)
  d$sorted <- sort(rnorm(n))
  d$integer_text <- as.character(pick(c(100000L, 2L, NA)))
  d$double_text <- as.character(pick(c(1e5, 0.1 + 0.2, 1 / 3, NA)))
  d$text <- pick(c("NA", "", " a", "a", NA))
  d$latin <- iconv(pick(c("Z\u00fcrich", "Bern")), "UTF-8", "latin1")
  d$with_na <- addNA(factor(pick(c("a", "b", NA))))
  d$sums <- with_contrasts(contr.sum(3))
  d$named <- with_contrasts("contr.helmert")
  d$own <- with_contrasts(cbind(trend = c(-1, 0, 2)), how.many = 1)
  d$grade <- ordered(pick(1:4))
  d$declared <- labelled_spss(pick(c(1:5, 9, 997, 999)), c(refused = 9), na_values = 9, na_range = c(990, Inf))
  d$tagged <- labelled(pick(c(1, 2, 3, tagged_na("a"))), c(one = 1))
  d$day <- as.Date("2020-01-01") + pick(1:30)
  d$instant <- as.POSIXct("2020-01-01", tz = "CET") + 1e5 * pick(1:30)
  d$wait <- as.difftime(pick(1:9), units = "weeks")
  d$scaled <- scale(rnorm(n))
  d$flag <- I(pick(c(TRUE, FALSE, NA)))
  columns <- setdiff(unique(names(d)), "y")
  fits <- sapply(columns, function(name) coef(lm(reformulate(name, "y"), d)), simplify = FALSE)
  d$bytes <- as.raw(1:n)
  d$items <- as.list(1:n)
  d$complex <- complex(real = 1:n)

  bytes <- as.raw(1:9)
  compiled <- compiler::cmpfun(function(x, ...) for (i in x) switch(i, a = function(y) y ~ x, sum(...)))
  deep <- Reduce(function(left, right) call("+", left, right), 1:3000)
  places <- list(baseenv(), globalenv(), emptyenv(), .BaseNamespaceEnv, asNamespace("stats"), sum, `if`, quote(expr = ))
  model <- glm(y ~ sums, data = d)
  formal <- methods::getClass("numeric")
  pointer <- methods::new("externalptr")
  grDevices::pdf(NULL)
  grDevices::dev.control("enable")
  plot(d$y)
  picture <- grDevices::recordPlot()
  grDevices::dev.off()
  save(bytes, compiled, deep, places, model, formal, pointer, picture, d, file = path, ...)
  fits
}
