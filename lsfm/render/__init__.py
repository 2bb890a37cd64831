"""Cameras and the one rasteriser, for landmarks, UV maps and pictures."""
