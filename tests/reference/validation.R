# Held-out errors by refitting. Run from the project's root: Rscript tests/reference/validation.R
library(splines)
d <- read.csv("examples/penguins.csv", na.strings = c("", "NA"))
d$fold <- (seq_len(nrow(d)) * 7) %% 5
d$male <- as.numeric(d$sex == "male")
d <- na.omit(d)

held_out <- function(fit, folds = d$fold) {
  predicted <- numeric(nrow(d))
  for (f in unique(folds))
    predicted[folds == f] <- suppressWarnings(
      predict(fit(d[folds != f, ]), d[folds == f, ], type = "response"))
  predicted
}
mse <- function(predicted) mean((d$body_mass_g - predicted)^2)
linear <- held_out(function(t) lm(body_mass_g ~ flipper_length_mm * species, t))
spline <- held_out(function(t) lm(body_mass_g ~ ns(flipper_length_mm, 4), t))
chance <- held_out(function(t) glm(male ~ body_mass_g + bill_depth_mm, binomial, t, epsilon = 1e-14))
positive <- held_out(function(t) glm(body_mass_g ~ flipper_length_mm, Gamma("log"), t, epsilon = 1e-14))
smeared <- numeric(nrow(d))
for (f in 0:4) {
  fit <- lm(log(body_mass_g) ~ flipper_length_mm, d[d$fold != f, ])
  smeared[d$fold == f] <- exp(predict(fit, d[d$fold == f, ])) * mean(exp(resid(fit)))
}
gap <- (d$body_mass_g - spline)^2 - (d$body_mass_g - linear)^2
pairs <- (sign(outer(chance[d$male == 1], chance[d$male == 0], "-")) + 1) / 2
by_degree <- function(folds) sapply(1:5, function(k)
  mse(held_out(function(t) lm(body_mass_g ~ poly(flipper_length_mm, k), t), folds)))

jsonlite::write_json(list(
  linear = mse(linear),
  linear_se = sd((d$body_mass_g - linear)^2) / sqrt(nrow(d)),
  spline = mse(spline),
  gap_se = sd(gap) / sqrt(nrow(d)),
  smeared = mse(smeared),
  without_species = mse(held_out(function(t) lm(body_mass_g ~ flipper_length_mm, t))),
  baseline = mse(held_out(function(t) lm(body_mass_g ~ 1, t))),
  log_loss = -mean(dbinom(d$male, 1, chance, log = TRUE)),
  error_rate = mean((chance > 0.5) != d$male),
  auc = mean(pairs),
  auc_se = sqrt(var(rowMeans(pairs)) / nrow(pairs) + var(colMeans(pairs)) / ncol(pairs)),
  gamma_deviance = mean(Gamma()$dev.resids(d$body_mass_g, positive, 1)),
  degrees_in_folds = by_degree(d$fold),
  degrees_left_out = by_degree(seq_len(nrow(d))),
  cubic = unname(coef(lm(body_mass_g ~ poly(flipper_length_mm, 3, raw = TRUE), d))),
  pure_error = sigma(lm(body_mass_g ~ factor(flipper_length_mm), d))^2
), "tests/reference/validation.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
