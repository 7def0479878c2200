"""What every fit shares: estimates, covariances, tests of terms and checks."""
