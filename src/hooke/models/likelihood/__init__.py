"""Maximum likelihood: named distributions, SciPy's, and the user's own log-likelihood."""
