#!/usr/bin/env Rscript
# Predict held-out samples with rrBLUP, BGLR's kernel model or ranger, for prediction.py.
#
#   micromamba create -y -p peers -c conda-forge r-rrblup r-bglr r-ranger r-survival
#   peers/bin/Rscript run_prediction.R PREFIX rrblup|bglr|ranger
#
# PREFIX.calls has a signed byte for each sample at each marker, with -1 for missing. PREFIX.csv has the
# columns y and fold. Each fold above 0 is held out in turn. Predictions go to PREFIX.predicted.
args <- commandArgs(trailingOnly = TRUE)
lines <- read.csv(paste0(args[1], ".csv"))
path <- paste0(args[1], ".calls")
calls <- matrix(readBin(path, "integer", file.size(path), size = 1), nrow(lines))
calls[calls < 0] <- NA
centred <- sweep(calls, 2, colMeans(calls, na.rm = TRUE))
centred[is.na(centred)] <- 0
colnames(centred) <- paste0("m", seq_len(ncol(centred)))
set.seed(1)

if (args[2] == "rrblup") {
  kinship <- rrBLUP::A.mat(calls - 1, min.MAF = 0)
  fit <- function(y) with(rrBLUP::mixed.solve(y, K = kinship), c(u) + c(beta))
} else if (args[2] == "bglr") {
  products <- tcrossprod(centred)
  distances <- outer(diag(products), diag(products), "+") - 2 * products
  kernel <- list(list(K = exp(-distances / mean(distances)), model = "RKHS"))
  fit <- function(y) BGLR::BGLR(y, ETA = kernel, saveAt = paste0(tempdir(), "/"), verbose = FALSE)$yHat
} else {
  fit <- function(y) {
    forest <- ranger::ranger(x = centred[!is.na(y), ], y = y[!is.na(y)], num.threads = 2, verbose = FALSE)
    predict(forest, centred, num.threads = 2)$predictions
  }
}
predicted <- rep(NaN, nrow(lines))
for (fold in setdiff(lines$fold, 0)) {
  held_out <- lines$fold == fold
  predicted[held_out] <- fit(replace(lines$y, held_out, NA))[held_out]
}
writeLines(as.character(predicted), paste0(args[1], ".predicted"))
