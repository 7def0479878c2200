# Makes selection.json: Rscript tests/reference/selection.R (needs glmnet, leaps, jsonlite)
suppressMessages({library(glmnet); library(leaps); library(jsonlite)})
set.seed(6)
n <- 90
x <- round((matrix(rnorm(n * 9), n) + rnorm(n)) * rep(c(1, 10, 0.1), each = n), 3)
colnames(x) <- letters[1:9]
d <- data.frame(x, m = sample(c("p", "q", "r", "s", "t", "u"), n, TRUE), fold = rep(1:5, 18))
eta <- d$a - 0.08 * d$b + 4 * d$c + (d$m == "r")
d$w <- round(runif(n, 0.5, 3), 2)
d$t <- round(runif(n, 1, 4), 2)
d$gaussian <- round(50 + 3 * eta + 3 * rnorm(n), 3)
d$binomial <- rbinom(n, 1, plogis(eta))
d$poisson <- rpois(n, d$t * exp(eta / 3))
d$gamma <- round(rgamma(n, 4, 4 / exp(eta / 3)), 4)

penalties <- c(1, 0.3, 0.1, 0.03, 0.01, 0.001)
design <- model.matrix(reformulate(c(letters[1:9], "m")), d)[, -1]
paths <- list()
for (family in c("gaussian", "binomial", "poisson")) for (mix in c(1, 0.4, 0)) {
  fit <- cv.glmnet(
    design, d[[family]], family = family, alpha = mix, lambda = penalties, foldid = d$fold,
    weights = d$w, offset = if (family == "poisson") log(d$t), thresh = 1e-22, maxit = 1e8
  )
  paths[[length(paths) + 1]] <- list(
    family = family, mix = mix, path = t(as.matrix(coef(fit$glmnet.fit))), held_out = fit$cvm,
    se = fit$cvsd, best = fit$lambda.min, one_se = fit$lambda.1se
  )
}
grid <- glmnet(design, d$gaussian, alpha = 0.4)$lambda

subsets <- lapply(c(exhaustive = "exhaustive", forward = "forward", backward = "backward"), \(way) {
  found <- summary(regsubsets(x, d$gaussian, weights = d$w, nvmax = 9, method = way))
  list(which = found$which[, -1], rss = found$rss, cp = found$cp)
})
adj_r2 <- summary(regsubsets(x, d$gaussian, nvmax = 9))$adjr2

families <- list(
  gaussian = gaussian(), binomial = binomial(), poisson = poisson(), gamma = Gamma("log")
)
steps <- lapply(setNames(nm = names(families)), \(family) {
  right <- c("a * m", "b * c", "d", "e", if (family == "poisson") "offset(log(t))")
  tight <- glm.control(1e-14, 200)
  full <- glm(reformulate(right, family), families[[family]], d, control = tight)
  fit <- step(full, k = log(n), trace = 0)
  list(
    formula = deparse1(formula(full)), terms = I(labels(terms(fit))), coef = coef(fit),
    aic = AIC(fit), bic = BIC(fit)
  )
})

write_json(
  list(
    data = d, penalties = penalties, paths = paths, grid = grid[1:5], subsets = subsets,
    adj_r2 = adj_r2, steps = steps
  ),
  "tests/reference/selection.json", dataframe = "columns", auto_unbox = TRUE, digits = I(11)
)
