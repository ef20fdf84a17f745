# Rscript run_susie.R FOLDER SAMPLES VARIANTS: prints a line for each credible set, its trait's number first.
args <- commandArgs(TRUE)
samples <- as.integer(args[2])
floats <- function(name) {
  path <- file.path(args[1], name)
  matrix(readBin(path, "numeric", file.size(path) / 4, size = 4), samples)
}
calls <- floats("calls")
traits <- floats("traits")
for (at in seq_len(ncol(traits))) {
  fit <- suppressMessages(susieR::susie(calls, traits[, at]))
  for (members in fit$sets$cs) cat(at, members, "\n")
}
