"""Every function and kind of input at several sizes, on shapes that were not tuned to."""
