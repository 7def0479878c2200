"""Hooke beside its peers. Each module in `jobs` registers its jobs with `harness.job`."""
