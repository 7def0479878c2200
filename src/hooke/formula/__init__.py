"""The formula language: its grammar, its terms and the design that they learn."""
