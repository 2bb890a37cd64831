"""Models in the formats of other tools, and the objects of menpo."""
