"""Curvesmith: curve fitting that needs no start values."""

__version__ = "0.1.0"
