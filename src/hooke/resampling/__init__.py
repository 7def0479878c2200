"""Methods that redo a fit or a statistic many times."""
