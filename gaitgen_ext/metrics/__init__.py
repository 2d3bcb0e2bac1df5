"""Scores of walks and of runs. Nothing here writes a file or trains a generator."""
