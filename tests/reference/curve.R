# Makes curve.json: Rscript tests/reference/curve.R (needs sandwich, jsonlite)
suppressMessages({library(sandwich); library(jsonlite)})
set.seed(4)
n <- 30
d <- data.frame(x = round(seq(0.2, 12, length.out = n), 3), z = round(runif(n), 3),
                w = round(runif(n, 0.5, 3), 2), g = rep(c("a", "b"), n / 2), id = rep(1:10, each = 3))
d$y <- round(8 * exp(-0.35 * d$x) + 1 + 0.5 * d$z + rnorm(n) * 0.45, 3)
d$bent <- round(1 + 0.8 * pmin(d$x, 7) - 0.3 * pmax(d$x - 7, 0) + rnorm(n) * 0.7, 3)
d$u <- round(d$x + rnorm(n) * 1.5, 3)
d$v <- round(3 + 1.7 * d$x + rnorm(n) * 2, 3)
tight <- nls.control(tol = 1e-8, maxiter = 500)
decay <- deriv(~ a * exp(-k * x) + c, c("a", "k", "c"), function(x, a, k, c) NULL)
start <- list(a = 8, k = 0.3, c = 1)
plain <- nls(y ~ decay(x, a, k, c), d, start, control = tight)
weighted <- nls(y ~ decay(x, a, k, c), d, start, weights = w, control = tight)
small <- nls(y ~ a * exp(-k * x), d, start[1:2])
large <- nls(y ~ a * exp(-k * x) + c + b * z, d, c(start, b = 0.1), control = nls.control(tol = 1e-7))
grouped <- nls(y ~ a * exp(-(k + j * (g == "b")) * x) + c, d, c(start, j = 0.01), algorithm = "port")
facts <- function(f) list(coef = unname(coef(f)), se = unname(sqrt(diag(vcov(f)))), rss = deviance(f), aic = AIC(f))

# Profile intervals from their definition: the others are solved by lm and optimize.
rss <- function(X, y) sum(lm.fit(X, y)$residuals^2)
ends <- function(held, best, least, df, reach) {
  excess <- function(v) held(v) - least * (1 + qt(0.975, df)^2 / df)
  c(uniroot(excess, best - c(reach, 0), tol = 1e-12)$root, uniroot(excess, best + c(0, reach), tol = 1e-12)$root)
}
over_k <- function(f) optimize(f, c(0.05, 2), tol = 1e-10)$objective
held <- list(
  function(a) over_k(function(k) rss(matrix(1, n), d$y - a * exp(-k * d$x))),
  function(k) rss(cbind(1, exp(-k * d$x)), d$y),
  function(c) over_k(function(k) rss(cbind(exp(-k * d$x)), d$y - c)))
profile <- t(sapply(1:3, function(j) ends(held[[j]], coef(plain)[[j]], deviance(plain), n - 3, c(2, 0.2, 1)[j])))

# The broken line: every gap between points is searched.
over_break <- function(f) {
  found <- lapply(2:(n - 2), function(j) optimize(f, d$x[j + 0:1], tol = 1e-11))
  places <- c(sapply(found, `[[`, "minimum"), d$x[2:(n - 1)])
  sums <- sapply(places, f)
  list(minimum = places[which.min(sums)], objective = min(sums))
}
hinge <- function(b) cbind(1, pmin(d$x, b), pmax(d$x - b, 0))
best <- over_break(function(b) rss(hinge(b), d$bent))
lines <- unname(lm.fit(hinge(best$minimum), d$bent)$coefficients)
line_held <- function(j) function(v) over_break(function(b) rss(hinge(b)[, -j], d$bent - v * hinge(b)[, j]))$objective
line_ends <- lapply(1:3, function(j) ends(line_held(j), lines[j], best$objective, n - 4, 2))
break_ends <- ends(function(b) rss(hinge(b), d$bent), best$minimum, best$objective, n - 4, 3)

# Deming: the principal axis; Fuller's (1987) errors; the slopes whose residuals are not
# significantly correlated with position along the line.
deming <- function(ratio) {
  axis <- eigen(cov(cbind(d$u, d$v / sqrt(ratio))))
  b <- sqrt(ratio) * axis$vectors[2, 1] / axis$vectors[1, 1]
  a <- mean(d$v) - b * mean(d$u)
  svv <- sum((d$v - a - b * d$u)^2) / (n - 2)
  suu <- svv / (ratio + b^2)
  sxx <- cov(d$u, d$v) / b
  vb <- (sxx * svv + (n - 2) / (n - 1) * (suu * svv - (b * suu)^2)) / ((n - 1) * sxx^2)
  p <- function(s) cor.test(d$v - s * d$u, s * d$v + ratio * d$u)$p.value
  slopes <- sapply(c(-1, 1), function(side) uniroot(function(s) p(s) - 0.05, sort(b + c(0, side)), tol = 1e-12)$root)
  list(coef = c(a, b), se = sqrt(c(svv / n + mean(d$u)^2 * vb, vb)), slopes = slopes, t = unname(cor.test(d$u, d$v)$statistic))
}

at <- attr(decay(c(1, 5), coef(plain)[1], coef(plain)[2], coef(plain)[3]), "gradient")
write_json(list(
  data = d, plain = facts(plain), weighted = facts(weighted), grouped = facts(grouped), profile = profile,
  hc0 = unname(sqrt(diag(sandwich(plain)))),
  cluster = unname(sqrt(diag(vcovCL(plain, cluster = d$id, type = "HC1")))),
  mean = as.vector(predict(plain, list(x = c(1, 5)))), mean_se = sqrt(diag(at %*% vcov(plain) %*% t(at))),
  f = anova(plain, large)$`F value`[2], p = anova(small, plain)$`Pr(>F)`[2],
  wald_f = unname(coef(large)[4]^2 / sandwich(large)[4, 4]),
  broken = list(coef = c(lines[1:2], best$minimum, lines[3]), rss = best$objective,
                ends = rbind(line_ends[[1]], line_ends[[2]], break_ends, line_ends[[3]], deparse.level = 0)),
  deming = list(`1` = deming(1), `4` = deming(4))
), "tests/reference/curve.json", dataframe = "columns", auto_unbox = TRUE, digits = I(13))
