"""One module of jobs for each area."""
