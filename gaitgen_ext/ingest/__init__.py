"""Recordings and label tables to a dataset."""
