"""Choosing a formula's terms: best subset and stepwise."""
