# Writes clustered.json: CR2 by clubSandwich and estimatr on R's own `ChickWeight` and `infert`.
# Run it in this folder, with `Rscript clustered.R`.
library(clubSandwich)

chicks <- as.data.frame(ChickWeight)[as.integer(as.character(ChickWeight$Chick)) %% 4 == 2, ]
chicks <- with(chicks, data.frame(
  y = weight, time = Time, diet2 = +(Diet == 2), later = +(Diet %in% 3:4) * Time,
  chick = as.integer(as.character(Chick)), w = 1 + seq_along(Time)^2 %% 7
))
women <- with(infert[1:120, ], data.frame(y = case, spontaneous, induced, group = age %/% 2))

record <- function(fit, cluster, terms) {
  V <- vcovCR(fit, cluster = cluster, type = "CR2")
  table <- coef_test(fit, V)[terms, ]
  joint <- Wald_test(fit, constrain_zero(tail(terms, 2)), V, test = "HTZ")
  list(std_error = table$SE, df = table$df_Satt, f = joint$Fstat, df_denominator = joint$df_denom)
}
by_estimatr <- function(...) {
  fit <- estimatr::lm_robust(y ~ time + diet2 + later, chicks, clusters = chick, ...)
  list(std_error = unname(fit$std.error), df = unname(fit$df))
}

plain <- y ~ time + diet2 + later
logit <- glm(y ~ spontaneous + induced, binomial, women, epsilon = 1e-14)
# The last step of iteratively reweighted least squares, as an unweighted fit.
root <- sqrt(fitted(logit) * (1 - fitted(logit)))
working <- lm(I(root * (predict(logit) + resid(logit, "working"))) ~ 0 + I(root * model.matrix(logit)))

jsonlite::write_json(list(
  versions = lapply(c(clubSandwich = "clubSandwich", estimatr = "estimatr"), function(name) {
    format(packageVersion(name))
  }),
  chicks = as.list(chicks),
  women = as.list(women),
  plain = record(lm(plain, chicks), chicks$chick, 1:4),
  sampling = record(lm(plain, chicks, weights = w), chicks$chick, 1:4),
  fixed_effects = record(lm(y ~ time + later + factor(chick), chicks), chicks$chick, 2:3),
  estimatr_plain = by_estimatr(),
  estimatr_sampling = by_estimatr(weights = chicks$w),
  logistic = record(logit, women$group, 1:3),
  working_least_squares = record(working, women$group, 1:3)
), "clustered.json", digits = 12, auto_unbox = TRUE)
