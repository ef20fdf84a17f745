# Rscript run_skat.R FOLDER: for each gene's file of calls, prints the p of a burden test, of SKAT and the seconds.
folder <- commandArgs(TRUE)[1]
suppressMessages(library(SKAT))
traits <- read.csv(file.path(folder, "traits.csv"))
null <- SKAT_Null_Model(y ~ age, out_type = "C", data = traits)
for (path in sort(list.files(folder, "^gene", full.names = TRUE))) {
  calls <- matrix(as.numeric(readBin(path, "integer", file.size(path), size = 1)), nrow(traits))
  calls[calls < 0] <- NA
  test <- function(...) suppressWarnings(SKAT(calls, null, ...)$p.value)
  seconds <- system.time(skat <- test())
  cat(test(r.corr = 1), skat, seconds[[1]] + seconds[[2]], "\n")
}
