"""Files and frames as blocks of rows, and passes over them."""
