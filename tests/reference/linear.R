# Makes linear.json: Rscript tests/reference/linear.R (needs sandwich, clubSandwich, car, jsonlite)
suppressMessages({library(splines); library(sandwich); library(car); library(jsonlite)})
set.seed(1)
n <- 72
d <- data.frame(
  x = round(rlnorm(n), 3), z = round(rnorm(n, 5, 2), 3), v = round(runif(n, -1, 1), 3),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("no", "yes"), n, TRUE),
  m = sample(letters[1:7], n, TRUE), k = sample(c(4, 6, 10), n, TRUE), flag = runif(n) < 0.4,
  w = round(runif(n, 0.5, 3), 2), id = rep(1:12, each = 6)
)
d$y <- round(20 + d$x + 0.5 * d$z + (d$g == "b") * (1 + d$x) + rnorm(n) * (0.5 + d$x / 2), 3)
d$gap <- replace(d$v, c(3, 17, 40), NA)
new <- d[c(match(c("a", "b", "c"), d$g), 30), ]
new$x <- c(0.5, 1.5, 0.01, 25)
center <- function(x) scale(x, scale = FALSE)

formulas <- c(
  "y ~ 1", "y ~ x + z", "y ~ x * z * v", "y ~ 0 + x + z", "y ~ x + g - 1", "y ~ 0 + m + g",
  "y ~ x * g", "y ~ g * h", "y ~ g * h * z", "y ~ x:g", "y ~ g / x", "y ~ g / h", "y ~ g + h %in% g",
  "y ~ m * z", "y ~ m + g + x", "y ~ m * h", "y ~ 0 + m:h", "y ~ (x + z + g)^2 - x:z", "y ~ h:x + z + h",
  "y ~ factor(k) + flag", "y ~ relevel(factor(g), ref = \"c\") + x", "y ~ I(x^2) + I(x * z) + I(1/x)",
  "log(y) ~ log(x) + sqrt(abs(z)) + exp(v)", "I(y/w) ~ sin(z) + log(x, 2) + pmax(v, 0)",
  "y ~ I(z > 5) + I(g == \"b\") + ifelse(v < 0, x, 0)", "y ~ (z > 5) * x + I(k %in% c(4, 10))",
  "y ~ poly(x, 3)", "y ~ poly(z, 3, raw = TRUE)", "y ~ poly(z, 2) * g", "y ~ m * poly(z, 2)",
  "y ~ poly(z, 2):poly(v, 2)", "y ~ poly(log(x), degree = 6)", "y ~ ns(x, df = 4)", "y ~ ns(x, 1)",
  "y ~ ns(x, knots = c(0.5, 2)) + g", "y ~ bs(x, df = 6)", "y ~ bs(z, knots = 5, degree = 2)",
  "y ~ 0 + bs(x, df = 5, intercept = TRUE)", "y ~ ns(z, df = 3, Boundary.knots = c(2, 8))",
  "y ~ scale(x) * scale(z)", "y ~ z + offset(2 * x)", "y ~ gap + g",
  "y ~ x + z + I(x + z) + v", "y ~ g + I(g == \"b\") + x"
)
describe <- function(formula, weighted = FALSE) {
  fit <- if (weighted) lm(formula, d, weights = w) else lm(formula, d)
  s <- summary(fit)
  at <- function(kind) suppressWarnings(
    predict(fit, new, interval = kind, weights = if (weighted) new$w else 1))
  list(
    formula = formula, weighted = weighted, coef = unname(coef(fit)),
    se = unname(sqrt(diag(vcov(fit)))), sigma = s$sigma, r2 = s$r.squared, adj_r2 = s$adj.r.squared,
    f = unname(s$fstatistic[1]), aic = AIC(fit), bic = BIC(fit),
    mean = unname(at("confidence")), prediction = unname(at("prediction")),
    type1 = na.omit(anova(fit)$F)[]
  )
}
fits <- c(lapply(formulas, describe), lapply(c("y ~ x * g", "y ~ m + z", "y ~ 0 + x"), describe, TRUE))

errors <- function(formula, weighted) {
  fit <- if (weighted) lm(formula, d, weights = w) else lm(formula, d)
  se <- function(v) unname(sqrt(diag(v)))
  # Bell and McCaffrey's degrees of freedom, on the equivalent unweighted model.
  root <- if (weighted) sqrt(d$w) else 1
  plain <- lm(I(root * d$y) ~ 0 + I(root * model.matrix(fit)))
  robust <- clubSandwich::coef_test(plain, vcov = "CR2", cluster = seq_len(n))
  cr2 <- clubSandwich::coef_test(plain, vcov = "CR2", cluster = d$id)
  list(
    formula = formula, weighted = weighted, cr2 = cr2$SE, cr2_p = cr2$p_Satt,
    hc = lapply(c(hc0 = "HC0", hc1 = "HC1", hc2 = "HC2", hc3 = "HC3"), \(t) se(vcovHC(fit, t))),
    robust_p = robust$p_Satt, cluster = se(vcovCL(fit, d$id)), by_label = se(vcovCL(fit, d$m)),
    leverage = unname(hatvalues(fit)), cooks_distance = unname(cooks.distance(fit)),
    standardized = unname(rstandard(fit)), studentized = unname(rstudent(fit))
  )
}
sandwiches <- Map(errors, c("y ~ x * g", "y ~ x + m * z", "y ~ x + m + g"), c(FALSE, FALSE, TRUE))

terms <- function(formula) {
  old <- options(contrasts = c("contr.sum", "contr.poly")); on.exit(options(old))
  fit <- lm(formula, d)
  f <- function(...) { a <- Anova(fit, ...); a$F[!rownames(a) %in% c("(Intercept)", "Residuals")] }
  whole <- !anyNA(coef(fit))
  list(formula = formula, type2 = suppressMessages(f(type = 2)), type3 = if (whole) f(type = 3),
       type3_hc3 = if (whole) suppressMessages(f(type = 3, white.adjust = "hc3")))
}
anovas <- lapply(c("y ~ x + z + g", "y ~ g * h", "y ~ g * h * z", "y ~ m * z + g", "y ~ g / h",
                   "y ~ poly(z, 2) * g", "y ~ x:g + h", "y ~ m * factor(k) * h"), terms)

chain <- function(...) {
  list(formulas = c(...), f = do.call(anova, lapply(c(...), lm, d))$F[-1])
}
nested <- list(
  chain("y ~ x", "y ~ x + g", "y ~ x * g + m"), chain("y ~ z + I(z^2)", "y ~ poly(z, 4)"),
  chain("y ~ k", "y ~ factor(k)"), chain("y ~ 0 + x", "y ~ x + z"),
  chain("y ~ z + offset(x)", "y ~ x + z"), chain("y ~ I(x + z)", "y ~ x + z")
)
write_json(
  list(data = d, new = new, fits = fits, sandwiches = unname(sandwiches), anovas = anovas, nested = nested),
  "tests/reference/linear.json",
  dataframe = "columns", auto_unbox = TRUE, digits = I(13), na = "null", null = "null"
)
