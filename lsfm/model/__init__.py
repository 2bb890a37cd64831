"""The linear model, its file, pruning, and the builders."""
