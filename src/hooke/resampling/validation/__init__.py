"""Held-out error: cross-validation, and comparisons that rest on it."""
