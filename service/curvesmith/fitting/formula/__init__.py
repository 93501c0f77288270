"""Formulas: parsing, evaluation and exact derivatives."""
