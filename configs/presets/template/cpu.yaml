# The template has no network and no budget, so all its presets are the same.
stages:
  fit: {}
