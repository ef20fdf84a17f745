#!/usr/bin/env Rscript
# ranger's survival forest, for survival.py.
#
#   Rscript run_survival.R export NAME FILE.csv       writes a table of R's survival package
#   Rscript run_survival.R fit FILE.csv TREES MTRY    prints JSON. MTRY 0 is ranger's default
args <- commandArgs(trailingOnly = TRUE)
if (args[1] == "export") {
  rows <- na.omit(getExportedValue("survival", args[2]))
  rows <- setNames(rows, sub("^rfstime$", "time", names(rows)))
  rows$status <- as.integer(rows$status == max(rows$status))
  write.csv(rows[!names(rows) %in% c("id", "pid")], args[3], row.names = FALSE)
  quit()
}
rows <- read.csv(args[2], stringsAsFactors = TRUE)
features <- rows[!names(rows) %in% c("time", "status")]
seconds <- system.time(forest <- ranger::ranger(
  x = features, y = survival::Surv(rows$time, rows$status), num.trees = as.integer(args[3]),
  mtry = if (args[4] != "0") as.integer(args[4]), num.threads = 2, seed = 104729, verbose = FALSE
))[["elapsed"]]
cat(sprintf('{"seconds": %.2f, "concordance": %.4f}\n', seconds, 1 - forest$prediction.error))
