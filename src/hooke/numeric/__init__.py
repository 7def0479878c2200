"""Arrays in, arrays out: factorizations, solvers and compiled loops."""
