import pandas as pd
import pytest
from PIL import Image

from tests.photographs.samples import discs, miniature_weights


@pytest.fixture(scope="session")
def miniature(tmp_path_factory):
    return miniature_weights(tmp_path_factory.mktemp("miniature"))


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """A folder of 80 pictures in three formats and several sizes, and its table with relative names."""
    folder = tmp_path_factory.mktemp("album")
    (folder / "pictures").mkdir()
    images, right = discs(80)
    names = [f"pictures/{row}.{('png', 'JPG', 'tiff')[row % 3]}" for row in range(len(images))]
    for row, (image, name) in enumerate(zip(images, names, strict=True)):
        Image.fromarray(image).resize((48 + row, 64)).save(folder / name)
    return folder, pd.DataFrame({"path": names, "right": right})
