"""The colours of the body's sides, which videos and pages share."""

from colorsys import hls_to_rgb

SIDE_TINTS = {"left": (209, 62), "right": (27, 82)}
"""Hue in degrees and saturation in percent: blue and orange. The viewer shades a limb by varying the lightness."""
SIDE_RGB = {side: hls_to_rgb(hue / 360, 0.42, saturation / 100) for side, (hue, saturation) in SIDE_TINTS.items()}
