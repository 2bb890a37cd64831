"""Reading and writing meshes, landmarks and tables."""
