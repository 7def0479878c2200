# Rscript tests/reference/resampling.R > tests/reference/resampling.json
suppressMessages({library(boot); library(coin); library(jsonlite)})
set.seed(1)
B <- 200000
w <- c(12, 15, 21, 22, 30, 34, 41, 55, 68, 110)
n <- 60
d <- data.frame(x = round(rnorm(n), 2), z = round(rexp(n), 2), k = rep(1:15, each = 4))
d$y <- round(1 + d$x + d$z * (rexp(n) - 1), 2)
d$c <- rpois(n, exp(0.5 + d$x / 2))
d$g <- rep(c("a", "b", "c"), c(15, 20, 25))

summarized <- function(b, index = 1, types = c("norm", "basic", "perc", "bca"), ...) {
  ci <- boot.ci(b, index = index, type = types, ...)
  ends <- lapply(ci[-(1:3)], function(row) tail(c(row), 2))
  names(ends) <- c(normal = "normal", basic = "basic", student = "studentized",
                   percent = "percentile", bca = "bca")[names(ends)]
  list(estimate = b$t0[[index[1]]], se = sd(b$t[, index[1]]), intervals = ends)
}
jackknifed <- function(b, index = 1, ...) {
  L <- empinf(data = b$data, statistic = b$statistic, stype = "i", strata = b$strata,
              index = index[1], type = "jack")
  # Efron's acceleration is about the jackknife values' mean, which empinf does not take out.
  summarized(b, index, L = L - ave(L, b$strata), ...)
}
all <- c("norm", "basic", "stud", "perc", "bca")
X <- cbind(1, d$x, d$z)
slopes <- function(rows, y = d$y) .lm.fit(X[rows, ], y[rows])$coefficients
model <- lm(y ~ x + z, d)
modified <- resid(model) / sqrt(1 - hatvalues(model))
two <- subset(d, g != "c")
percentiles <- function(b, index) summarized(b, index, "perc")

bootstrap <- list(
  mean = jackknifed(boot(w, function(v, i) c(mean(v[i]), var(v[i]) / 10), B), 1:2, types = all),
  sd = jackknifed(boot(d$z, function(v, i) sd(v[i]), B)),
  trimmed_mean = jackknifed(boot(d$z, function(v, i) mean(v[i], trim = 0.1), B)),
  correlation = jackknifed(boot(cbind(d$x, d$y), function(v, i) cor(v[i, 1], v[i, 2]), B)),
  ratio = jackknifed(boot(two$z, function(v, i) {
    first <- two$g[i] == "a"; mean(v[i][first]) / mean(v[i][!first])
  }, B, strata = factor(two$g))),
  lm = jackknifed(boot(1:n, function(v, i) slopes(v[i]), B), 3),
  lm_ratio = jackknifed(boot(1:n, function(v, i) { b <- slopes(v[i]); b[1] / b[2] }, B)),
  lm_strata = jackknifed(boot(1:n, function(v, i) slopes(v[i]), B, strata = factor(d$g)), 3),
  lm_clusters = jackknifed(boot(1:15, function(v, i) slopes(rep(4 * v[i], each = 4) - 0:3), B), 3),
  lm_blocks = percentiles(tsboot(1:n, slopes, 50000, l = 5, sim = "fixed"), 3),
  lm_residual = percentiles(boot(modified - mean(modified),
                                 function(v, i) slopes(1:n, fitted(model) + v[i]), B), 3),
  poisson = jackknifed(boot(1:n, function(v, i) {
    glm.fit(X[v[i], ], d$c[v[i]], family = poisson())$coefficients
  }, 20000), 2)
)

a <- d$y[1:9]; b <- d$y[10:20]
pair <- data.frame(v = c(a, b), g = factor(rep(1:2, c(9, 11))))
# A test of pairs, as a linear statistic of the differences' sizes and their signs.
gaps <- d$y[1:12] - d$x[1:12]
signed <- data.frame(v = c(abs(gaps) * (gaps > 0), abs(gaps) * (gaps < 0)),
                     side = factor(rep(1:2, each = 12)), id = factor(rep(1:12, 2)))
many <- approximate(nresample = 1e6)
reduced <- lm(y ~ x, d)
t_of <- function(y) {
  fit <- .lm.fit(X, y)
  fit$coefficients[3] / sqrt(sum(fit$residuals^2))
}
shuffled <- replicate(B, t_of(fitted(reduced) + sample(resid(reduced))))
permutation <- list(
  two_groups = pvalue(oneway_test(v ~ g, pair, distribution = "exact", alternative = "less")),
  pairs = pvalue(symmetry_test(v ~ side | id, signed, distribution = "exact",
                               alternative = "greater")),
  large = pvalue(oneway_test(y ~ factor(g), two, distribution = many, alternative = "less"))[1],
  three_groups = pvalue(oneway_test(y ~ factor(g), d, distribution = many))[1],
  correlation = pvalue(independence_test(z ~ x, d, distribution = many, alternative = "less"))[1],
  term = mean(shuffled <= t_of(d$y))
)
cat(toJSON(list(data = d, bootstrap = bootstrap, permutation = permutation),
           dataframe = "columns", auto_unbox = TRUE, digits = 12), "\n")
