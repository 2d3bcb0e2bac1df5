"""Metrics, judges and the experiment protocols."""
