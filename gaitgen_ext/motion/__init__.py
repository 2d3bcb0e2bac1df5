"""Skeletons, the 263 features and gait measurements: pure functions on arrays."""
