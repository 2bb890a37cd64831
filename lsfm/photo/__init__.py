"""Photos: fitting a model to them, and what Ferrari et al. do with the fit."""
