"""A column of paths, and the image files that it names."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from shift_core.data.memo import ArrayMemo

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
FILES_AT_ONCE = 256
_CELLS_LOOKED_AT = 50
_thumbnails = ArrayMemo(2**30)


def looks_like_image_names(column: pd.Series) -> bool:
    cells = _sample(column)
    return 2 * sum(str(cell).strip().lower().endswith(SUFFIXES) for cell in cells) > len(cells)


def image_columns(table: pd.DataFrame) -> list[int]:
    """The positions of the columns that hold `Path` objects, or text that names image files which exist."""
    may_be_text = [position for position, dtype in enumerate(table.dtypes) if is_string_dtype(dtype)]
    return [position for position in may_be_text if _names_images(table.iloc[:, position])]


def paths_in(folder: str | os.PathLike[str], column: pd.Series) -> pd.Series:
    """Names relative to `folder` as paths. Backslashes separate folders, as in a table made on Windows."""
    base = Path(folder).absolute()
    names = ("" if pd.isna(cell) else str(cell).strip().replace("\\", "/") for cell in column)
    return pd.Series([base / name if name else None for name in names], column.index, object, column.name)


def read_batches(column: pd.Series, side: int) -> Iterator[np.ndarray]:
    """The images as float32 RGB `(rows, side, side, 3)` with white at 1. Missing files are found before any is read."""
    paths = check_files(column)
    for start in range(0, len(paths), FILES_AT_ONCE):
        rows = range(start, min(start + FILES_AT_ONCE, len(paths)))
        yield np.stack([_as_rgb(_remembered(paths[row], side, _where(column, row))) for row in rows])


def check_files(column: pd.Series, table: str = "") -> list[Path]:
    """The absolute paths, if all the files exist. `table` opens an error's account of where a cell is."""
    paths = []
    for row, cell in enumerate(column):
        if not isinstance(cell, str | os.PathLike) or not str(cell).strip():
            found = "is empty" if pd.isna(cell) or not str(cell).strip() else f"holds {cell!r}"
            raise ValueError(f"Every row needs the path of an image, but {table}{_where(column, row)} {found}.")
        paths.append(Path(os.fspath(cell).strip()).absolute())
    if missing := [row for row, path in enumerate(paths) if not os.path.isfile(path)]:
        others = f" Of the {len(paths):,} images, {len(missing):,} are missing." if len(missing) > 1 else ""
        first = missing[0]
        raise FileNotFoundError(f"There is no image file {paths[first]} ({table}{_where(column, first)}).{others}")
    return paths


def _names_images(column: pd.Series) -> bool:
    cells = _sample(column)
    if any(isinstance(cell, os.PathLike) for cell in cells):
        return True
    if not looks_like_image_names(column):
        return False
    if any(os.path.isfile(str(cell).strip()) for cell in cells):
        return True
    warnings.warn(
        f"Column {column.name!r} is read as text, since there is no file {cells[0]!r} in {Path.cwd()}. "
        f"To learn from the images, give their folder: X[{column.name!r}] = Path(folder) / X[{column.name!r}].",
        stacklevel=1,
    )
    return False


def _sample(column: pd.Series) -> list[object]:
    cells = column.dropna()
    return cells.iloc[:: 1 + len(cells) // _CELLS_LOOKED_AT].tolist()


def _where(column: pd.Series, row: int) -> str:
    return f"column {column.name!r} at {column.index.name or 'row'} {column.index[row]}"


def _remembered(path: Path, side: int, where: str) -> np.ndarray:
    status = path.stat()
    key = (path, status.st_mtime_ns, status.st_ctime_ns, status.st_size, side)
    known = _thumbnails.get(key)
    return _thumbnails.put(key, _read(path, side, where)) if known is None else known


def _read(path: Path, side: int, where: str) -> np.ndarray:
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        # Given a name and not an open file, Pillow scrambles a grey TIFF that is stored on its side.
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
            _check_not_a_stack(image)
            # A JPEG decodes several times faster at a fraction of its size.
            image.draft(None, (4 * side, 4 * side))
            upright = ImageOps.exif_transpose(image)
            return np.asarray(_plain(upright).resize((side, side), Image.Resampling.BICUBIC))
    except (OSError, ValueError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        reason = "it is damaged, or not a PNG, JPEG, TIFF, BMP or WebP file" if unknown else str(error).rstrip(".")
        raise ValueError(f"Cannot read the image {path} ({where}): {reason}.") from error


def _check_not_a_stack(image: "Image") -> None:
    """A smaller second page is only a preview."""
    if image.format == "TIFF" and (pages := getattr(image, "n_frames", 1)) > 1:
        size = image.size
        image.seek(1)
        if image.size == size:
            raise ValueError(f"it is a stack of {pages} pages, and a row can have only one")
        image.seek(0)


def _plain(image: "Image") -> "Image":
    """8-bit RGB, or for deeper grey, floats."""
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, np.float32)
        if not np.isfinite(values).all():
            raise ValueError("some of its pixels are NaN or infinite")
        return Image.fromarray(values if image.mode == "F" else values / 65535)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _as_rgb(thumbnail: np.ndarray) -> np.ndarray:
    return thumbnail / np.float32(255) if thumbnail.ndim == 3 else np.repeat(thumbnail[..., None], 3, axis=-1)
