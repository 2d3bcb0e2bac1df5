"""Datasets on disk, labels, splits, batching and the walk simulator."""
