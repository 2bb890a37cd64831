"""Evaluating models, and measuring faces against them."""
