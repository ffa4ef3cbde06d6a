"""Image files as the frames of a recording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from layermatch.data.errors import InputError, reading
from layermatch.data.recording import MISSING_ACTION, LazyFrames, Recording
from layermatch.io.tables import column, is_missing, near_duplicates, read_table

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


def read_images(paths: Sequence[Path], size: int | None = None) -> Recording:
    """Each image is an episode of one frame. With `size`, that is its central square, resized."""
    shape, count = read_image(paths[0], size).shape, len(paths)

    def read(indices: NDArray[np.intp]) -> NDArray[np.uint8]:
        frames = np.empty((len(indices), *shape), np.uint8)
        for frame, index in zip(frames, indices, strict=True):
            if (image := read_image(paths[index], size)).shape != shape:
                raise InputError(f"{paths[index]} and {paths[0]} differ in size. Set `size`.")
            frame[...] = image
        return frames

    steps, actions = np.arange(count), np.full(count, MISSING_ACTION)
    frames = LazyFrames((count, *shape), read)
    return Recording(frames, steps.astype(float), actions, np.zeros(count), steps)


def read_listing(path: Path) -> tuple[list[Path], list[str] | None]:
    """A table's `file` column, relative to the table, and its `group` column if it has one."""
    table = read_table(path)
    names = column(table, "file", path)
    repeated = names.duplicated().to_numpy(bool)
    for wrong, what in [(is_missing(names), "no file"), (repeated, "a file again")]:
        if wrong.any():
            raise InputError(f"{path}, line {names.index[wrong][0]} names {what}.")
    files = [path.parent / name.replace("\\", "/") for name in names]
    if "group" not in table:
        return files, None
    groups = table["group"].str.normalize("NFKC")
    if alike := near_duplicates(sorted(set(groups))):
        raise InputError(f"{path} has the groups {alike[0]}. Spell each group in one way.")
    return files, list(groups)


def read_image(path: Path, size: int | None) -> NDArray[np.uint8]:
    """Upright by its EXIF tag, and on white where it is transparent."""
    with _opened(path) as file:
        layer = ImageOps.exif_transpose(file).convert("RGBA")
    white = Image.new("RGBA", layer.size, "white")
    return fitted(Image.alpha_composite(white, layer).convert("RGB"), size)


def image_shape(path: Path) -> tuple[int, ...]:
    """Upright height and width, from the header alone."""
    with _opened(path) as file:
        tagged = file.format != "PNG" or "exif" in file.info  # else Pillow would decode it to look
        turned = tagged and file.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return file.size if turned else file.size[::-1]


def check_shapes(shapes: dict[Path, tuple[int, ...] | None], size: int | None) -> None:
    """Those that are None could not be read."""
    firsts = {shape: path for path, shape in reversed(shapes.items()) if shape}
    if len(firsts) > 1 and not size:
        raise InputError("{} and {} differ in size. Set `size`.".format(*firsts.values()))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    failures = Image.DecompressionBombError, SyntaxError
    with reading(path, "an image", *failures), Image.open(path) as file:
        if file.mode.startswith(("I", "F")):
            raise InputError(f"{path} has more than 8 bits a channel. Save it with 8.")
        yield file


def fitted(image: Image.Image, size: int | None) -> NDArray[np.uint8]:
    """With a `size`, the central square at that size."""
    return np.asarray(ImageOps.fit(image, (size, size)) if size else image)
