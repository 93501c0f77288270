"""Nonlinear least squares without start values."""
