"""The commands that score, compare and test models, and write the results."""
