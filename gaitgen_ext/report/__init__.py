"""Rendering: tables, plots, offline HTML pages and the 3D player."""
