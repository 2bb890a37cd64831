"""Algorithms on plain arrays of points and triangles."""
