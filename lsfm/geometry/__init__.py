"""Algorithms on points, triangles and images, which know nothing of faces or files."""
