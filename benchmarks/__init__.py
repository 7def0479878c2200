"""Hooke beside its peers. Modules in `jobs` and `survey` register theirs with `harness.job`."""
