"""Draw the README's picture from the demo's run: `python scripts/make_demo_gif.py gaitgen-demo/run docs/demo.gif`.

It shows the first walk that the run generates for each severity, as the video export films it. It needs the extras
`mesh` and `video`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
from PIL import Image, ImageDraw, ImageFont, ImageOps

import gaitgen_ext as gg

SECONDS, FRAME_STEP, SHADES = 3, 2, 9
"""A short walk, every second frame and few shades of one colour keep the file under 1 MB."""
CROP = (170, 50, 490, 556)
"""The walker in a video frame, without the caption, which would be too small to read."""
WIDTH, HEIGHT, MARGIN = 200, 316, 32
TITLE = "Generated walks, from a model trained on SIMULATED data"


def panels(video: Path) -> Iterator[Image.Image]:
    reader = imageio_ffmpeg.read_frames(str(video))
    size = next(reader)["size"]
    for pixels in reader:
        yield Image.frombytes("RGB", size, pixels).resize((WIDTH, HEIGHT), box=CROP)


def side_by_side(row: tuple[Image.Image, ...], labels: list[str]) -> Image.Image:
    frame = Image.new("RGB", (WIDTH * len(row), HEIGHT + 2 * MARGIN), "white")
    pen, font = ImageDraw.Draw(frame), ImageFont.load_default(18)
    pen.text((frame.width / 2, MARGIN / 2), TITLE, "black", font, anchor="mm")
    for column, (panel, label) in enumerate(zip(row, labels, strict=True)):
        frame.paste(panel, (column * WIDTH, MARGIN))
        pen.text(((column + 0.5) * WIDTH, frame.height - MARGIN / 2), f"Severity {label}", "black", font, anchor="mm")
    return frame


def tinted(frame: Image.Image) -> Image.Image:
    step = 255 / (SHADES - 1)
    shades = frame.convert("L").point(lambda grey: round(step * round(grey / step)))
    return ImageOps.colorize(shades, black="#101826", mid="#6f829f", white="white")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    run = gg.load(arguments.run)
    if not run.simulated:
        parser.error(f"{arguments.run} was not trained on simulated data, as the picture says. Use the demo's run")
    labels = list(run.labels.names)
    walks = [run.generate(label, seconds=SECONDS, seed=0)[0] for label in labels]
    with tempfile.TemporaryDirectory() as folder:
        videos = gg.export(walks, Path(folder) / "videos", "mp4", mesh=True, simulated=True)
        frames = [side_by_side(row, labels) for row in zip(*map(panels, videos), strict=True)][::FRAME_STEP]
    first, *others = map(tinted, frames)
    first.save(arguments.out, save_all=True, append_images=others, duration=1000 * FRAME_STEP / run.fps, loop=0)


if __name__ == "__main__":
    main()
