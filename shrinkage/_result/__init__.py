"""What a `Covariance` computes, reports and stores."""
