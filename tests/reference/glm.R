# Makes glm.json. Run from this folder: Rscript glm.R
suppressMessages({library(MASS); library(sandwich); library(car); library(brglm2); library(jsonlite)})
set.seed(3)
n <- 90
d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n, 1, 3), 2),
                g = sample(c("a", "b", "c"), n, TRUE), w = sample(1:3, n, TRUE),
                E = sample(5:20, n, TRUE), id = rep(1:15, each = 6))
eta <- 0.6 * d$x + 0.5 * (d$g == "b") - 0.2 * d$z
d$event <- rbinom(n, 1, plogis(eta))
d$s <- rbinom(n, d$E, plogis(eta))
d$f <- d$E - d$s
d$count <- rpois(n, 8 * exp(eta / 3))
d$wild <- rnbinom(n, mu = 9 * exp(eta / 3), size = 3)
d$size <- round(rgamma(n, 8, 8 / (5 * exp(eta / 3))), 3)
tight <- glm.control(1e-15, 500)

# glm reports errors at the last step but one, and stops on the deviance; so go on from its answer.
settled <- function(formula, family, ...) {
  call <- list(as.formula(formula), family, d, control = tight, ...)
  for (again in 1:25) call$start <- coef(fit <- suppressWarnings(do.call(glm, call)))
  fit
}
facts <- function(fit) list(coef = coef(fit), se = sqrt(diag(vcov(fit))), deviance = deviance(fit),
                            null_deviance = fit$null.deviance, aic = AIC(fit))
case <- function(formula, name, link, weights = NULL) {
  family <- get(if (name == "gamma") "Gamma" else name)(link)
  fit <- settled(formula, family, weights = if (!is.null(weights)) d[[weights]])
  found <- facts(fit)
  if (name == "gamma" && !is.null(weights)) found$aic <- NULL  # R counts weights as repeats there
  c(list(formula = formula, family = name, link = link, weights = weights), found)
}
negative <- function(formula, link) {
  call <- list(as.formula(formula), d, link = link, control = glm.control(1e-13, 200))
  for (again in 1:8) {
    fit <- suppressWarnings(do.call(glm.nb, call))
    call$start <- coef(fit)
  }
  fit
}
# SE.theta is from the step before the last, so this is the same formula at the estimate.
theta_error <- function(fit) with(list(t = fit$theta, m = fitted(fit), y = fit$y),
  sum(trigamma(t) - trigamma(t + y) - 1 / t + 2 / (m + t) - (y + t) / (m + t)^2)^-0.5)
fits <- list()
add <- function(one) fits[[length(fits) + 1]] <<- one
for (link in c("logit", "probit", "cloglog")) for (name in c("binomial", "quasibinomial")) {
  add(case("event ~ x + z + g", name, link))
  add(case("cbind(s, f) ~ x * g + offset(z / 4)", name, link, "w"))
}
for (link in c("log", "identity", "sqrt")) {
  for (name in c("poisson", "quasipoisson")) add(case("count ~ x + z + g", name, link))
  fit <- negative("wild ~ x + z + g", link)
  add(c(list(formula = "wild ~ x + z + g", family = "negative_binomial", link = link,
             theta = fit$theta, theta_se = theta_error(fit)), facts(fit)))
}
add(case("count ~ x + g + offset(log(E))", "poisson", "log", "w"))
add(case("count ~ 0 + x + z", "poisson", "log"))
for (link in c("log", "identity", "inverse")) for (name in c("gamma", "gaussian")) {
  add(case("size ~ x + z + g", name, link))
  add(case("size ~ x * g", name, link, "w"))
}

# Profile ends by root finding, since confint() interpolates.
profile_ends <- function(fit) {
  X <- model.matrix(fit)
  phi <- summary(fit)$dispersion
  cut <- if (phi == 1) qchisq(0.95, 1) else qf(0.95, 1, fit$df.residual)
  sapply(seq_len(ncol(X)), function(j) {
    rise <- function(b) (suppressWarnings(glm.fit(X[, -j], fit$y, fit$prior.weights, offset = b * X[, j],
                         family = fit$family, control = tight))$deviance - deviance(fit)) / phi
    b <- coef(fit)[[j]]
    reach <- 4 * sqrt(vcov(fit)[j, j])
    ends <- sapply(c(-1, 1), function(side)
      uniroot(function(v) rise(v) - cut, sort(c(b, b + side * reach)), tol = 1e-12)$root)
    c(ends, rise(0))
  })
}
logit <- settled("event ~ x + z + g", binomial())
probit <- settled("event ~ x + z + g", binomial("probit"))
gamma <- settled("size ~ x + z + g", Gamma("log"))
counts <- settled("count ~ x + z + g", poisson())
crossed <- settled("event ~ x * g + z", binomial())
summed <- settled("event ~ x * g + z", binomial(), contrasts = list(g = "contr.sum"))
firth <- function(formula, family) {
  fit <- glm(formula, family, d, method = brglmFit, type = "MPL_Jeffreys", epsilon = 1e-13, maxit = 500)
  list(coef = coef(fit), se = sqrt(diag(vcov(fit))))
}
sandwiches <- function(fit) list(hc0 = sqrt(diag(vcovHC(fit, "HC0"))), hc3 = sqrt(diag(vcovHC(fit, "HC3"))),
                                 cluster = sqrt(diag(vcovCL(fit, cluster = d$id))))
rows <- function(fit) list(standardized = rstandard(fit)[1:8], studentized = rstudent(fit)[1:8],
                           leverage = hatvalues(fit)[1:8], cooks_distance = cooks.distance(fit)[1:8])
link <- predict(probit, d[1:4, ], se.fit = TRUE)
write_json(list(
  data = as.list(d), fits = fits,
  profile = list(logit = profile_ends(logit), probit = profile_ends(probit), gamma = profile_ends(gamma)),
  sandwich = list(probit = sandwiches(probit), poisson = sandwiches(counts)),
  rows = list(logit = rows(logit), gamma = rows(gamma)),
  anova = list(anova(crossed, test = "LRT")[["Pr(>Chi)"]][-1], Anova(crossed, type = 2)[[3]],
               Anova(summed, type = 3)[[3]]),
  anova_gamma = anova(gamma, test = "F")[["Pr(>F)"]][-1],
  nested = list(logit = anova(settled("event ~ z", binomial()), logit, test = "LRT")[2, 5],
                negative = anova(negative("wild ~ z", "log"), negative("wild ~ x + z + g", "log"))[2, 7]),
  firth = list(logit = firth(event ~ x + z + g, binomial()), probit = firth(event ~ x + z + g, binomial("probit")),
               cloglog = firth(event ~ x + z + g, binomial("cloglog")), log = firth(count ~ x + z + g, poisson())),
  mean_interval = pnorm(link$fit + outer(link$se.fit, qnorm(c(0.5, 0.025, 0.975))))
), "glm.json", digits = I(13), auto_unbox = TRUE, null = "null", na = "null")
