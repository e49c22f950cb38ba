from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from shift_core.data.image_files import image_columns, paths_in, read_batches
from shift_core.data.memo import ArrayMemo

RAMP = np.add.outer(np.arange(40), 3 * np.arange(60)).astype(np.uint8)
ORIENTATION = 0x0112


def read(*paths):
    return np.concatenate(list(read_batches(pd.Series(paths, name="photo"), 20)))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(RAMP)),
        ("grey.jpg", Image.fromarray(RAMP)),
        ("large.jpg", Image.fromarray(RAMP).resize((1500, 700))),
        ("colour.tif", Image.fromarray(RAMP).convert("RGB")),
        ("palette.png", Image.fromarray(RAMP).convert("P")),
        ("opaque.png", Image.fromarray(RAMP).convert("LA")),
        ("print.jpg", Image.fromarray(RAMP).convert("CMYK")),
        ("deep.png", Image.fromarray(RAMP * np.uint16(257))),
        ("deep.tif", Image.fromarray(RAMP * np.uint16(257))),
        ("big_endian.tif", Image.fromarray((RAMP * np.uint16(256)).astype(">u2"))),
        ("float.tif", Image.fromarray(RAMP / np.float32(255))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_picture_reads_alike_however_it_is_stored(name, image, tmp_path):
    image.save(tmp_path / name, **({"quality": 95} if name.endswith("jpg") else {}))
    expected = RAMP.reshape(20, 2, 20, 3).mean(axis=(1, 3)) / 255
    np.testing.assert_allclose(read(tmp_path / name)[0], np.dstack([expected] * 3), atol=0.012)


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif", "deep.tif", "deep.png"])
@pytest.mark.parametrize(("orientation", "stored"), [(6, np.rot90(RAMP)), (3, RAMP[::-1, ::-1]), (2, RAMP[:, ::-1])])
def test_exif_turns_a_picture_upright(name, orientation, stored, tmp_path):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(stored * np.uint16(257) if "deep" in name else stored).save(tmp_path / name, exif=exif)
    Image.fromarray(RAMP).save(tmp_path / "upright.png")
    np.testing.assert_allclose(*read(tmp_path / name, tmp_path / "upright.png"), atol=0.02)


def test_faint_steps_of_a_16_bit_file_survive_and_a_changed_file_is_read_again(tmp_path):
    for level in (1000, 1001):
        Image.fromarray(np.full((level - 990, 8), level, np.uint16)).save(tmp_path / "dim.png")
        np.testing.assert_allclose(read(tmp_path / "dim.png") * 65535, level, atol=0.01)


def test_what_is_transparent_is_white(tmp_path):
    Image.new("RGBA", (8, 8), (9, 200, 9, 0)).save(tmp_path / "clear.png")
    assert read(tmp_path / "clear.png").min() == 1


def test_a_bad_file_is_named_with_its_row(tmp_path):
    good, ramp = tmp_path / "good.png", Image.fromarray(RAMP)
    ramp.save(good)
    for name in ("cut.png", "cut.jpg", "cut.tif"):
        ramp.save(tmp_path / name)
        (tmp_path / name).write_bytes((whole := (tmp_path / name).read_bytes())[: len(whole) * 2 // 3])
    (tmp_path / "page.jpg").write_text("<html>404</html>")
    ramp.save(tmp_path / "stack.tif", save_all=True, append_images=[ramp])
    Image.fromarray(np.full((4, 4), np.nan, np.float32)).save(tmp_path / "nan.tif")
    reasons = {
        "cut.png": "",
        "cut.jpg": "",
        "cut.tif": "",
        "page.jpg": "damaged",
        "stack.tif": "2 pages",
        "nan.tif": "NaN",
    }
    for name, reason in reasons.items():
        with pytest.raises(ValueError, match=rf"{name} \(column 'photo' at row 1\).*{reason}"):
            read(good, tmp_path / name)
    with pytest.raises(FileNotFoundError, match=r"gone\.png .* row 1.*2 are missing"):
        read(tmp_path / "page.jpg", tmp_path / "gone.png", tmp_path)
    with pytest.raises(ValueError, match="row 1 is empty"):
        read(good, None)


def test_names_are_relative_to_the_table(tmp_path):
    names = pd.Series([" a/b.png ", "a\\c.png", str(tmp_path / "d.png"), None], index=[5, 6, 7, 8])
    expected = [tmp_path / "in/a/b.png", tmp_path / "in/a/c.png", tmp_path / "d.png", None]
    assert paths_in(tmp_path / "in", names).to_dict() == dict(zip(names.index, expected, strict=True))


def test_text_is_images_only_if_the_files_are_there(album):
    folder, table = album
    paths = folder / table["path"]
    columns = [paths, paths.astype(str), Path("nowhere") / table["path"], table["right"], table["path"]]
    columns += [paths.astype(str).astype("category"), pd.Series([None] * len(table))]
    with pytest.warns(UserWarning, match="Column 4 is read as text, since there is no file 'pictures/0.png'"):
        assert image_columns(pd.concat(columns, axis=1, ignore_index=True)) == [0, 1, 2]


def test_a_full_memo_forgets_what_was_used_longest_ago():
    memo = ArrayMemo(16)
    memo.put("a", np.zeros(1)), memo.put("b", np.zeros(1)), memo.get("a"), memo.put("c", np.zeros(1))
    assert [memo.get(key) is None for key in "abc"] == [False, True, False]
