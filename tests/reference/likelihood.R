# Rscript tests/reference/likelihood.R > tests/reference/likelihood.json
suppressMessages({library(jsonlite); library(survival); library(MASS)})
set.seed(11)
n <- 40
data <- list(
  positive = round(rgamma(n, 2.5, scale = 12), 3), share = round(rbeta(n, 2, 5), 4),
  heavy = round(10 + 3 * rt(n, 3), 3), count = rnbinom(n, mu = 6, size = 2),
  successes = rbinom(n, 12, 0.3), event = rbinom(n, 1, 0.3), censored = rbinom(n, 1, 0.3))
data$wait <- data$count + 1

# Each: column, start, then R's log density and log survival function.
law <- function(column, start, d, p, arguments) list(column = column, start = start,
  d = function(x, t) do.call(d, c(list(x), arguments(t), log = TRUE)),
  s = function(x, t) do.call(p, c(list(x), arguments(t), lower.tail = FALSE, log.p = TRUE)))
laws <- list(
  normal = law("heavy", c(10, 4), dnorm, pnorm, as.list),
  lognormal = law("positive", c(3, 1), dlnorm, plnorm, as.list),
  exponential = law("positive", 0.03, dexp, pexp, as.list),
  gamma = law("positive", c(2, 12), dgamma, pgamma, function(t) list(t[1], scale = t[2])),
  weibull = law("positive", c(2, 30), dweibull, pweibull, as.list),
  beta = law("share", c(2, 5), dbeta, pbeta, as.list),
  t = list(column = "heavy", start = c(10, 3, 3),
    d = function(x, t) dt((x - t[1]) / t[2], t[3], log = TRUE) - log(t[2]),
    s = function(x, t) pt((x - t[1]) / t[2], t[3], lower.tail = FALSE, log.p = TRUE)),
  bernoulli = law("event", 0.3, dbinom, pbinom, function(t) list(1, t)),
  binomial = law("successes", 0.3, dbinom, pbinom, function(t) list(12, t)),
  poisson = law("count", 6, dpois, ppois, as.list),
  geometric = list(column = "wait", start = 0.15, d = function(x, t) dgeom(x - 1, t, log = TRUE),
    s = function(x, t) pgeom(x - 1, t, lower.tail = FALSE, log.p = TRUE)),
  negative_binomial = law("count", c(6, 2), dnbinom, pnbinom, function(t) list(mu = t[1], size = t[2])),
  logistic = law("heavy", c(10, 2), dlogis, plogis, as.list),
  cauchy = law("heavy", c(10, 2), dcauchy, pcauchy, as.list))

slope <- function(f, t, h) sapply(seq_along(t), function(j) {
  e <- replace(0 * t, j, h * t[j])
  (8 * (f(t + e) - f(t - e)) - (f(t + 2 * e) - f(t - 2 * e))) / (12 * e[j])
})
hessian <- function(f, t) matrix(slope(function(u) slope(f, u, 2e-3), t, 2e-3), length(t))
climb <- function(f, t) {
  if (!length(t)) return(t)
  t <- exp(nlminb(log(t), function(u) -f(exp(u)))$par)
  for (i in 1:3) t <- t - solve(hessian(f, t), slope(f, t, 5e-4))
  t
}
fit <- function(law, censored, profile) {
  x <- data[[law$column]]
  f <- function(t) sum(law$d(x[!censored], t)) + sum(law$s(x[censored], t))
  t <- climb(f, law$start)
  se <- sqrt(diag(solve(-hessian(f, t))))
  end <- function(side) {
    held <- function(v) { g <- function(r) f(c(v, r)); g(climb(g, t[-1])) }
    far <- t[1] * exp(side * 2.7 * se[1] / t[1])
    uniroot(function(v) 2 * (f(t) - held(v)) - qchisq(0.95, 1), sort(c(t[1], far)), tol = 1e-12)$root
  }
  list(column = unbox(law$column), coef = t, se = se, loglik = unbox(f(t)),
       first_interval = if (profile) c(end(-1), end(1)))
}
survival_fit <- survreg(Surv(data$positive, 1 - data$censored) ~ 1, dist = "weibull",
                        control = survreg.control(rel.tolerance = 1e-13))
cat(toJSON(list(
  data = data,
  plain = suppressWarnings(lapply(laws, fit, rep(FALSE, n), TRUE)),
  censored = suppressWarnings(lapply(laws[names(laws) != "bernoulli"], fit, data$censored == 1, FALSE)),
  survreg = c(1 / survival_fit$scale, exp(unname(coef(survival_fit))), survival_fit$loglik[1]),
  glm_nb = local({ m <- glm.nb(data$count ~ 1, control = glm.control(1e-13, 100)); c(m$theta, logLik(m)) })
), digits = NA, null = "null"), "\n")
