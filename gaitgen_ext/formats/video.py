"""Draw a walk with Agg, which needs no display or GPU, and encode it with the ffmpeg that imageio-ffmpeg bundles.

The floor is at the height of the lowest joint, so a mesh's soles dip a few centimetres under it.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path as Outline
from matplotlib.transforms import IdentityTransform
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from gaitgen_ext.core.errors import require
from gaitgen_ext.formats.colours import SIDE_RGB
from gaitgen_ext.motion.body import vertex_normals
from gaitgen_ext.motion.skeleton import JOINT, NAMES, PARENTS

_SIZE = (640, 576)
_PIXELS_PER_METRE = 255
_VIEW = Rotation.from_euler("yx", (55, 14), degrees=True).as_matrix()
"""World to camera, which is ahead of the walker, to the right and a little above. It looks along its own -z."""
_INK, _GRID = "#30343b", "#c9ced6"
_COLOURS = [to_hex(SIDE_RGB.get(name.partition("_")[0], _INK)) for name in NAMES]
_SKIN = np.array([0.66, 0.73, 0.84])
_LIGHT = np.array([0.36, 0.48, 0.8])
_TILE = 0.5
_WHOLE_BODY = np.ones(len(NAMES), dtype=bool)


class _Canvas:
    """An orthographic view that is centred on a moving point."""

    def __init__(self) -> None:
        self.agg = RendererAgg(*_SIZE, dpi=72)
        self.pen = self.agg.new_gc()
        self.pen.set_capstyle("round")
        self.pen.set_snap(False)
        self.centre = np.zeros(3)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixels from the lower left corner, and nearness to the camera."""
        return (points - self.centre) @ (_PIXELS_PER_METRE * _VIEW.T) + np.array([*_SIZE, 0]) / 2

    def lines(self, ends: np.ndarray, colour: str, width: float) -> None:
        """Draw the segments (N, 2, 3)."""
        self.pen.set_foreground(colour)
        self.pen.set_linewidth(width)
        outline = Outline(self.project(ends).reshape(-1, 3)[:, :2], [Outline.MOVETO, Outline.LINETO] * len(ends))
        self.agg.draw_path(self.pen, outline, IdentityTransform())

    def start(self, centre: np.ndarray, caption: str) -> None:
        """Begin a frame with the caption and a floor whose grid stays put in the world."""
        self.centre = centre
        np.asarray(self.agg.buffer_rgba()).fill(255)
        along_z = _TILE * np.array([[(x, 0, -40), (x, 0, 40)] for x in range(-40, 41)])
        below = _TILE * np.round(centre / _TILE) * (1, 0, 1)
        self.lines(np.concatenate([along_z, along_z[..., ::-1]]) + below, _GRID, 1)
        self.pen.set_foreground(_INK)
        self.agg.draw_text(self.pen, 14, 26, caption, FontProperties(size=16), 0)

    def skeleton(self, joints: np.ndarray, seen: np.ndarray) -> None:
        ends, shown = np.stack([joints[PARENTS], joints], axis=1), np.flatnonzero(seen)[1:]
        self.lines(ends[shown] * (1, 0, 1), _GRID, 7)
        for joint in shown[np.argsort(self.project(ends[shown].mean(axis=1))[:, 2])]:
            self.lines(ends[[joint]], _COLOURS[joint], 8)
        if seen[JOINT["head"]]:
            self.lines(joints[JOINT["head"]] + np.array([[(0, 0.02, 0), (0, 0.06, 0)]]), _INK, 38)

    def mesh(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        """Paint the triangles that face the camera, from back to front."""
        seen = self.project(vertices)
        shade = 0.3 + 0.7 * (vertex_normals(seen, faces) @ _LIGHT).clip(0)
        colours = np.column_stack([np.outer(shade, _SKIN), np.ones(len(shade))])
        (ax, ay, az), (bx, by, bz), (cx, cy, cz) = seen.take(faces.T, axis=0).mT
        front = np.flatnonzero((bx - ax) * (cy - ay) > (by - ay) * (cx - ax))
        ordered = faces[front[np.argsort((az + bz + cz)[front])]]
        self.agg.draw_gouraud_triangles(self.pen, seen[ordered, :2], colours[ordered], IdentityTransform())


def _frames(joints: np.ndarray, fps: float, caption: str) -> Iterator[_Canvas]:
    """A canvas with the background of each frame. The camera follows the pelvis, but not its sway and bounce."""
    margin = round(2 * fps)
    path = np.pad(joints[:, 0], ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
    centres = gaussian_filter1d(path, fps / 2, axis=0)[margin : margin + len(joints)]
    centres[:, 1] = 0.95
    canvas = _Canvas()
    for centre in centres:
        canvas.start(centre, caption)
        yield canvas


def write_mp4(
    path: Path,
    joints: np.ndarray,
    fps: float,
    caption: str,
    mesh: tuple[Iterable[np.ndarray], np.ndarray] | None = None,
    seen: np.ndarray = _WHOLE_BODY,
) -> None:
    """Film the skeleton's `seen` joints, or else `mesh`: each frame's vertices, and the faces."""
    ffmpeg = require("imageio_ffmpeg", "video")
    options = ["-preset", "veryfast", "-movflags", "+faststart", "-metadata", f"title={caption}"]
    encoder = ffmpeg.write_frames(
        str(path), _SIZE, "rgba", fps=float(fps), codec="libx264", quality=6, output_params=options
    )
    with closing(encoder):
        encoder.send(None)
        for canvas, points in zip(_frames(joints, fps, caption), mesh[0] if mesh else joints, strict=True):
            if mesh:
                canvas.mesh(points, mesh[1])
            else:
                canvas.skeleton(points, seen)
            encoder.send(canvas.agg.buffer_rgba())
