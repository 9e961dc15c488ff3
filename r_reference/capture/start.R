# Rscript reads this as its site profile, before the user's .Rprofile and script. It loads the other files of this
# folder into an environment of their own, so that the script can neither see nor mask them.

local({
  job <- readRDS(Sys.getenv("COVADJUST_JOB"))
  Sys.unsetenv(c("COVADJUST_JOB", "R_PROFILE"))  # an R that the script starts is not watched
  site_profile <- file.path(R.home("etc"), "Rprofile.site")
  if (nzchar(job$site_profile)) {
    site_profile <- job$site_profile
    Sys.setenv(R_PROFILE = site_profile)
  }
  if (file.exists(site_profile)) sys.source(site_profile, globalenv())

  scope <- new.env(parent = asNamespace("stats"))
  scope$job <- job
  parts <- paste0(c("values", "fits", "tests", "events", "hooks", "statements", "notebooks", "specifications"), ".R")
  for (file in c(file.path(job$capture_folder, parts), job$converters)) sys.source(file, scope)
  globalCallingHandlers(warning = scope$note_warning)
  # stats is attached after the user's .Rprofile, which may choose another library, as renv's does.
  setHook(packageEvent("stats", "attach"), function(...) scope$start_watching())
}, new.env(parent = baseenv()))
