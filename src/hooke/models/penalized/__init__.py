"""Ridge, lasso and the elastic net."""
