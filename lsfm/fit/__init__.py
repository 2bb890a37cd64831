"""Fitting a model to new data."""
