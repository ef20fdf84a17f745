# A peer's fit of PREFIX.y.csv [individuals, columns] on PREFIX.k.csv and PREFIX.x.csv.
#   Rscript run_breeding.R PREFIX rrblup|bglr|multitrait [ITERATIONS]
# Writes PREFIX.values.csv, and prints the processor seconds of the fit and any variances.
args <- commandArgs(TRUE)
read <- function(name) unname(as.matrix(read.csv(paste0(args[1], ".", name, ".csv"), header = FALSE)))
y <- read("y")
k <- read("k")
iterations <- as.integer(args[3])
set.seed(1)
start <- proc.time()[["user.self"]]
if (args[2] == "rrblup") {
  fit <- rrBLUP::mixed.solve(y[, 1], K = k, X = read("x"), SE = TRUE)
  values <- cbind(fit$u, fit$u.SE)
  variances <- c(fit$Vu, fit$Ve)
} else if (args[2] == "bglr") {
  terms <- list(list(K = k, model = "RKHS"))
  if (ncol(read("x")) > 1) terms[[2]] <- list(X = read("x")[, -1, drop = FALSE], model = "FIXED")
  fit <- BGLR::BGLR(y[, 1], ETA = terms, nIter = iterations, burnIn = iterations / 5, saveAt = args[1], verbose = FALSE)
  values <- cbind(fit$ETA[[1]]$u, fit$ETA[[1]]$SD.u)
  variances <- c(fit$ETA[[1]]$varU, fit$varE)
} else {
  fit <- BGLR::Multitrait(scale(y), list(list(K = k, model = "RKHS")), nIter = iterations,
                          burnIn = iterations / 5, saveAt = args[1], verbose = FALSE)
  values <- fit$ETAHat
  misses <- scale(y) - values
  r <- fit$resCov$R
  for (line in which(rowSums(is.na(y)) %% ncol(y) > 0)) { # add what the line's other residuals say
    seen <- !is.na(y[line, ])
    values[line, ] <- values[line, ] + r[, seen, drop = FALSE] %*% solve(r[seen, seen], misses[line, seen])
  }
  variances <- NULL
}
cat(proc.time()[["user.self"]] - start, variances, "\n")
write.table(values, paste0(args[1], ".values.csv"), sep = ",", row.names = FALSE, col.names = FALSE)
