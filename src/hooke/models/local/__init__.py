"""Models that average the rows near each point."""
