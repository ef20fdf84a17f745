# Rscript run_cox.R FOLDER: for each column v... of traits.csv, prints its log hazard ratio and its p.
# With a kinship.bin they are coxme's, by the ratio of likelihoods. Without, they are coxph's, by its score test.
folder <- commandArgs(TRUE)[1]
suppressMessages(library(coxme))
data <- read.csv(file.path(folder, "traits.csv"))
path <- file.path(folder, "kinship.bin")
if (file.exists(path)) {
  data$id <- factor(seq_len(nrow(data)))
  kinship <- matrix(readBin(path, "numeric", nrow(data)^2), nrow(data), dimnames = list(data$id, data$id))
  kinship <- coxmeMlist(Matrix::Matrix(kinship, sparse = TRUE), rescale = FALSE)
  null <- coxme(Surv(time, y) ~ age + (1 | id), data, varlist = kinship)
} else {
  null <- coxph(Surv(time, y) ~ age, data)
}
for (name in grep("^v", names(data), value = TRUE)) {
  data$count <- data[[name]]
  if (file.exists(path)) {
    fit <- coxme(Surv(time, y) ~ age + count + (1 | id), data, varlist = kinship)
    effect <- fixef(fit)[["count"]]
    square <- 2 * (fit$loglik[[2]] - null$loglik[[2]])
  } else {
    effect <- coef(coxph(Surv(time, y) ~ age + count, data))[["count"]]
    square <- coxph(Surv(time, y) ~ age + count, data, init = c(coef(null), 0), iter.max = 0)$score
  }
  cat(effect, pchisq(square, 1, lower.tail = FALSE), "\n")
}
