"""A fit's checks of itself.

A finding needs both evidence and a size that matters, and carries code that mends it. Each test
is held near 1%, so that a correct model raises any finding less than one time in ten.
"""
