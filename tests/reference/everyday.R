# Rscript tests/reference/everyday.R
# Each case is: statistic, p-value, estimate, low, high. NA is not compared.
suppressMessages({library(jsonlite); library(coin); library(pwr)})
set.seed(7)
data <- list(
  x = round(rnorm(12, 10, 2), 4), y = round(rnorm(17, 11.5, 4), 4), z = round(rnorm(9, 13, 1), 4),
  after = round(rnorm(12, 11, 2), 4), long = round(rexp(80), 5), other = round(rexp(65, 0.7), 5),
  a = c(1, 2, 2, 3, 3, 3, 5, 6), b = c(2, 3, 4, 4, 5, 6, 6, 7), c = c(1, 3, 3, 8))
attach(data, warn.conflicts = FALSE); c <- base::c
cases <- list()
keep <- function(name, test, estimate = test$estimate, interval = test$conf.int)
  cases[[name]] <<- unname(c(c(test$statistic, NA)[1], test$p.value, c(estimate, NA)[1],
                             c(interval, NA, NA)[1:2]))
interval <- function(name, value, ends) cases[[name]] <<- unname(c(NA, NA, value, ends))
root <- function(f, range) uniroot(f, range, tol = 1e-15, maxiter = 10000)$root
gap <- mean(x) - mean(y)

# R finds the odds ratio's interval to four digits only, so it is solved again here.
odds <- function(m, side) {
  k <- max(0, sum(m[1, ]) - sum(m[, 2])):min(sum(m[1, ]), sum(m[, 1]))
  chance <- function(b) prop.table(dhyper(k, sum(m[, 1]), sum(m[, 2]), sum(m[1, ])) * exp(b * (k - m[1])))
  solve <- function(f) exp(root(f, c(-12, 12)))
  miss <- if (side == "two.sided") 0.025 else 0.05
  c(solve(function(b) sum(chance(b) * k) - m[1]),
    if (side == "less") 0 else solve(function(b) sum(chance(b)[k >= m[1]]) - miss),
    if (side == "greater") Inf else solve(function(b) sum(chance(b)[k <= m[1]]) - miss))
}
orders <- function(n) if (n == 1) matrix(1) else do.call(rbind, lapply(1:n, function(i) {
  rest <- orders(n - 1); cbind(i, rest + (rest >= i)) }))
all_rho <- cor(t(matrix(rank(b)[orders(8)], ncol = 8)), rank(a))
rho <- cor(a, b, method = "spearman")
tied <- data.frame(v = c(a, b), g = factor(rep(1:2, each = 8)))
sided <- function(p, side) if (side == "two.sided") min(1, 2 * p("less"), 2 * p("greater")) else p(side)

for (side in c("two.sided", "less", "greater")) {
  at <- function(name) paste(name, side)
  keep(at("t one"), t.test(x, mu = 9, alternative = side))
  keep(at("t welch"), t.test(x, y, mu = 0.5, alternative = side), gap)
  keep(at("t pooled"), t.test(x, y, var.equal = TRUE, alternative = side, conf.level = 0.9), gap)
  keep(at("t paired"), t.test(x, after, paired = TRUE, alternative = side))
  se <- sqrt(4 / 12 + 16 / 17)
  ends <- gap + se * switch(side, less = c(-Inf, qnorm(0.95)), greater = c(qnorm(0.05), Inf), qnorm(c(0.025, 0.975)))
  cases[[at("z")]] <- c(gap / se, sided(function(s) pnorm(gap / se, lower.tail = s == "less"), side), gap, ends)
  keep(at("binomial"), binom.test(9, 20, 0.25, side))
  keep(at("binomial low"), binom.test(61, 925, 0.09, side))
  keep(at("binomial none"), binom.test(0, 12, 0.3, side))
  test <- prop.test(c(15, 25), c(50, 60), alternative = side, correct = FALSE)
  cases[[at("proportions")]] <- c(-sqrt(test$statistic), test$p.value, 15 / 50 - 25 / 60, NA, NA)
  m <- rbind(c(12, 5), c(9, 22)); found <- odds(m, side)
  keep(at("fisher"), fisher.test(m, alternative = side), found[1], found[2:3])
  keep(at("rank-sum"), wilcox.test(x, y, alternative = side, conf.int = TRUE))
  keep(at("signed-rank"), wilcox.test(x, mu = 9, alternative = side, conf.int = TRUE))
  keep(at("signed-rank paired"), wilcox.test(x, after, paired = TRUE, alternative = side, conf.int = TRUE))
  keep(at("rank-sum long"), wilcox.test(round(long, 1), round(other, 1), alternative = side))
  keep(at("signed-rank long"), wilcox.test(round(10 * long), mu = 8, alternative = side))
  keep(at("rank-sum tied"), list(p.value = sided(function(s)
    pvalue(wilcox_test(v ~ g, tied, distribution = "exact", alternative = s)), side)))
  keep(at("signed-rank tied"), list(p.value = sided(function(s) pvalue(wilcoxsign_test(
    a ~ rev(b), distribution = "exact", alternative = s, zero.method = "Wilcoxon")), side)))
  keep(at("pearson"), cor.test(x, after, alternative = side))
  for (n in c(9, 65)) {
    test <- cor.test(long[1:n], other[1:n], method = "spearman", alternative = side, exact = n < 10)
    keep(at(paste("spearman", n)), list(p.value = test$p.value), test$estimate)
  }
  keep(at("spearman tied"), list(p.value = sided(function(s)
    mean(if (s == "less") all_rho <= rho + 1e-9 else all_rho >= rho - 1e-9), side)), rho)
}

three <- stack(list(x = x, y = y, z = z))
keep("anova welch", oneway.test(values ~ ind, three))
keep("anova pooled", oneway.test(values ~ ind, three, var.equal = TRUE))
keep("kruskal", kruskal.test(values ~ ind, three))
few <- rank(c(a[1:3], b[1:2], data$c[1:3]))
all_h <- apply(matrix(few[orders(8)], ncol = 8), 1, function(r) sum(r[1:3])^2 / 3 + sum(r[4:5])^2 / 2 + sum(r[6:8])^2 / 3)
keep("kruskal tied", list(statistic = kruskal.test(few, rep(1:3, c(3, 2, 3)))$statistic, p.value = mean(all_h >= all_h[1] - 1e-9)))
wide <- rbind(c(20, 30, 25), c(15, 10, 30))
keep("chi2", chisq.test(wide))
keep("chi2 2x2", chisq.test(m, correct = FALSE))
keep("chi2 yates", chisq.test(m))
keep("chi2 fit", chisq.test(c(315, 108, 101, 32), p = c(9, 3, 3, 1) / 16))
keep("fisher 3x3", fisher.test(rbind(c(3, 1, 0), c(1, 4, 2), c(0, 2, 7))))
keep("fisher 2x6", fisher.test(rbind(c(12, 20, 9, 14, 25, 3), c(18, 11, 15, 13, 12, 7)), workspace = 2e6))
keep("fisher 4x4", fisher.test(rbind(c(1, 3, 10, 6), c(2, 3, 10, 7), c(1, 6, 14, 12), c(0, 1, 9, 11))))
keep("fisher large", fisher.test(rbind(c(52000, 48000), c(50000, 50000))), NA, NULL)

interval("mean", mean(x), t.test(x, conf.level = 0.99)$conf.int)
interval("mean sigma", mean(x), mean(x) + qnorm(c(0.025, 0.975)) * 2 / sqrt(12))
fieller <- function(r) t.test(x - r * after)$p.value - 0.05
ratio <- mean(x) / mean(after)
interval("mean ratio paired", ratio, c(root(fieller, c(0.1, ratio)), root(fieller, c(ratio, 3))))
ratio <- mean(x) / mean(y)
fieller <- function(r) abs(t.test(x, r * y)$statistic) - qt(0.975, t.test(x, ratio * y)$parameter)
interval("mean ratio", ratio, c(root(fieller, c(0.1, ratio)), root(fieller, c(ratio, 3))))
interval("wilson", 0.45, prop.test(9, 20, correct = FALSE)$conf.int)
interval("wilson none", 0, prop.test(0, 20, correct = FALSE)$conf.int)
interval("exact proportion", 0.45, binom.test(9, 20)$conf.int)
# Pearson's statistic at the best proportions that keep p1 = tie(p2).
score <- function(tie, slope, range) {
  p <- root(function(p) slope * (15 - 50 * tie(p)) / tie(p) / (1 - tie(p)) + (25 - 60 * p) / p / (1 - p), range + c(1e-9, -1e-9))
  p <- c(tie(p), p); sum((c(15, 25) - c(50, 60) * p)^2 / (c(50, 60) * p * (1 - p))) - qchisq(0.95, 1)
}
f <- function(d) score(function(p) p + d, 1, c(max(0, -d), min(1, 1 - d)))
interval("proportion difference", 0.3 - 25 / 60, c(root(f, c(-0.8, -0.12)), root(f, c(-0.11, 0.8))))
f <- function(r) score(function(p) p * r, r, c(0, min(1, 1 / r)))
interval("proportion ratio", 0.72, c(root(f, c(0.1, 0.72)), root(f, c(0.72, 3))))
interval("rate", 10 / 24, poisson.test(10, 24)$conf.int)
interval("rate none", 0, poisson.test(0, 24)$conf.int)
test <- poisson.test(c(11, 23), c(800, 3011)); interval("rate ratio", test$estimate, test$conf.int)
interval("variance", var(x), 11 * var(x) / qchisq(c(0.975, 0.025), 11))
test <- var.test(x, y); interval("variance ratio", test$estimate, test$conf.int)
kurtosis <- 80 * sum((long - mean(long, trim = 1 / (2 * sqrt(76))))^4) / (79 * var(long))^2
widening <- 80 / (80 - qnorm(0.975))
terms <- ((long - mean(long))^2 - mean((long - mean(long))^2))^2
df <- min(2 * 80 / (mean(terms^2) / mean(terms)^2 - 1), 79)
interval("variance robust", var(long), widening * var(long) * exp(qt(c(0.025, 0.975), df) * widening * sqrt((kurtosis - 77 / 80) / 79)))
for (q in c(0.5, 0.9)) interval(paste("quantile", q), quantile(long, q), sort(long)[qbinom(c(0.025, 0.975), 80, q) + 0:1])
test <- t.test(x, y, var.equal = TRUE); unit <- sqrt(1 / 12 + 1 / 17)
interval("effect size", test$statistic * unit, unit * sapply(c(0.975, 0.025), function(share)
  root(function(shift) suppressWarnings(pt(test$statistic, 27, shift)) - share, c(-6, 6))))

# Rows are pairs; columns are the difference, the p-value, low and high.
pairs <- function(pooled) t(combn(list(x, y, z), 2, function(two) {
  test <- t.test(two[[1]], two[[2]]); se <- test$stderr; df <- test$parameter
  if (pooled) { se <- sigma(lm(values ~ ind, three)) * sqrt(sum(1 / lengths(two))); df <- 35 }
  d <- mean(two[[1]]) - mean(two[[2]]); q <- root(function(q) ptukey(q, 3, df) - 0.95, c(1, 9))
  c(d, ptukey(abs(d) / se * sqrt(2), 3, df, lower.tail = FALSE), d + c(-1, 1) * q * se / sqrt(2))
}))
p <- c(0.01, 0.04, NA, 0.03, 0.005, 0.04, 0.6, 0.2)
t_power <- function(...) power.t.test(..., strict = TRUE, tol = 1e-13)
power <- list(
  "t" = t_power(n = 20, delta = 1, sd = 1.5)$power,
  "t n" = t_power(delta = 0.5, power = 0.8)$n,
  "t effect" = t_power(n = 20, power = 0.9, sig.level = 0.01)$delta,
  "t paired less" = t_power(n = 15, delta = 0.6, type = "paired", alternative = "one.sided")$power,
  "t unequal" = pwr.t2n.test(20, 50, 0.6)$power,
  "z" = pwr.norm.test(0.4, 30)$power,
  "anova" = pwr.anova.test(4, 20, 0.28)$power,
  "proportions" = power.prop.test(200, 0.15, 0.1, strict = TRUE)$power,
  "proportions n" = power.prop.test(p1 = 0.75, p2 = 0.5, power = 0.9, strict = TRUE, tol = 1e-13)$n,
  "correlation" = pwr.r.test(50, 0.3)$power,
  "correlation less" = pwr.r.test(50, -0.3, alternative = "less")$power,
  "binomial" = sum(dbinom(0:40, 40, 0.5)[sapply(0:40, function(k) binom.test(k, 40, 0.3)$p.value) <= 0.05]))
found <- list(data = data, cases = cases, tukey = pairs(TRUE), games_howell = pairs(FALSE), power = power,
  adjust = list(p = p, holm = p.adjust(p), bonferroni = p.adjust(p, "bonferroni"), bh = p.adjust(p, "BH")))
writeLines(toJSON(found, digits = NA, auto_unbox = TRUE, na = "string"), "tests/reference/everyday.json")
