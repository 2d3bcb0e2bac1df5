"""Walks, datasets on disk, labels, splits, batching and the walk simulator."""
