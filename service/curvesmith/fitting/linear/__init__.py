"""Models that are linear in their coefficients, and their least-squares solvers."""
