"""Presets, label sets and other YAML, installed as gaitgen_ext.configs."""
