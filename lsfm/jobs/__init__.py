"""Whole jobs from files to files, one call each. The command is a thin layer over these."""
