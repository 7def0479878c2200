"""Intervals, tests, power and decision rules."""
