"""Plots, exported tables and the report."""
