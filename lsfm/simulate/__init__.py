"""Simulated people and scans of them, from MakeHuman's CC0 data."""
