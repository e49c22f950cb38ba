import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from experiments.datasets import DATASETS, archives, dsprites, find_dataset, rcf_mnist
from experiments.datasets.sources import DataError
from experiments.datasets.tasks import Request


def split_of(name, request, task=None):
    tasks = find_dataset(name)(request)
    return tasks[task or next(iter(tasks))](np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("airfoil", (1003, 300, 200)),
        ("no2", (300, 100, 100)),
        ("crime", (1390, 231, 373)),
        ("skillcraft", (1878, 806, 711)),
        ("exchange_rate", (4373, 1518, 1518)),
    ],
)
def test_the_papers_split_sizes(data_dir, name, sizes):
    split = split_of(name, Request(data_dir))
    assert ((~split.validation).sum(), split.validation.sum(), len(split.y_test)) == sizes


def test_exchange_rate_windows_end_twelve_days_before_their_label(data_dir):
    split = split_of("exchange_rate", Request(data_dir))
    assert_allclose(split.x[12:, -1], split.y[:-12], rtol=1e-6)
    assert_allclose(split.y[~split.validation].max(), 1)
    assert np.sqrt(np.mean(((split.x_test[:, -1] - split.y_test) / split.error_scale) ** 2)) == pytest.approx(
        0.0135, abs=1e-4
    )


@pytest.mark.parametrize("name", ["leaf", "cassava"])
def test_plant_splits_hide_all_but_a_few_target_labels(data_dir, name):
    split = split_of(name, Request(data_dir, target_labels=10))
    assert np.isfinite(split.y[split.sample_domain < 0]).sum() == 10
    assert not {row.tobytes() for row in split.x} & {row.tobytes() for row in split.x_test}


def test_davis_tests_on_unseen_proteins(data_dir):
    split = split_of("davis", Request(data_dir, source_rows=30_000))
    assert not {row[100:].tobytes() for row in split.x} & {row[100:].tobytes() for row in split.x_test}
    assert split.y.mean() == pytest.approx(5.45, abs=0.05)


def test_dsprites_labels_match_the_pictures_and_no_mask_is_on_both_sides(data_dir):
    split = split_of("dsprites", Request(data_dir, 3000, 10, 10, 2000), "noisy>color")
    seen, tested = (split.x[:3000] == 255).all(-1), split.x_test.any(-1)
    assert not {mask.tobytes() for mask in seen} & {mask.tobytes() for mask in tested}
    measured = [
        tested.sum((1, 2)),
        tested.sum(1) @ np.arange(64) / tested.sum((1, 2)),
        tested.sum(2) @ np.arange(64) / tested.sum((1, 2)),
    ]
    assert np.all(np.diag(np.corrcoef(measured, split.y_test.T), 3) > [0.7, 0.99, 0.99])
    assert_allclose([split.y_test.min(0), split.y_test.max(0)], [[0] * 3, [1] * 3])


def test_scream_inverts_the_sprite():
    mask = np.eye(4, dtype=bool)[None]
    image = dsprites.render(mask, "scream", np.full((9, 9, 3), 0.2, np.float32), np.random.default_rng(0))[0].astype(
        int
    )
    assert_allclose(image[0, 0] + image[0, 1], 255, atol=1)


def test_rcf_mnist_turns_counter_clockwise_and_reverses_its_colours_at_test_time():
    images = np.zeros((600, 28, 28), np.uint8)
    images[:, 13:15, 20:26] = 255
    split = rcf_mnist._split(images, np.random.default_rng(0))
    assert ((~split.validation).sum(), len(split.y_test)) == (400, 100)
    ink = split.x_test.sum(-1).astype(float)
    offsets = np.arange(28) - 13.5
    turn = np.arctan2(-ink.sum(2) @ offsets, ink.sum(1) @ offsets) / (2 * np.pi)
    assert np.abs((turn - split.y_test + 0.5) % 1 - 0.5).max() < 0.02
    for x, y, sign in ((split.x[:400], split.y[:400], 1), (split.x_test, split.y_test, -1)):
        assert sign * np.corrcoef(x[..., 0].max((1, 2)), y)[0, 1] == pytest.approx(0.6, abs=0.2)


def test_patent_files_split_by_year(tmp_path):
    (tmp_path / "dti").mkdir()
    for name, years in (("train_val", range(2013, 2019)), ("test", range(2019, 2022))):
        year = np.repeat(years, 400)
        pd.DataFrame(
            {"Drug_ID": 1, "Drug": "CCO", "Target_ID": "P", "Target": "MKV", "Y": year / 1000, "Year": year}
        ).to_csv(tmp_path / f"dti/{name}.csv")
    split = split_of("dti", Request(tmp_path))
    assert ((~split.validation).sum(), split.validation.sum(), len(split.y_test)) == (6 * 320, 6 * 64, 2 * 320)
    assert set(split.test_group) == {2019, 2020}
    assert_allclose(split.y * 1000, split.sample_domain)


def write_mpi3d_layout(folder: Path):
    """Generated files in the official layout, whose pixels spell out the two axes and the domain."""
    (folder / "mpi3d").mkdir()
    _, first, second = np.unravel_index(np.arange(3200), (2, 40, 40))
    for number, domain in enumerate(("realistic", "real", "toy")):
        colours = np.stack([6 * first, 6 * second, np.full(3200, number)], axis=1).astype(np.uint8)
        np.savez(folder / f"mpi3d/mpi3d_{domain}.npz", images=np.broadcast_to(colours[:, None, None], (3200, 8, 8, 3)))


@pytest.mark.parametrize(("target", "number"), [("realistic", 0), ("real", 1), ("toy", 2)])
def test_mpi3d_really_holds_the_target_out(tmp_path, target, number):
    write_mpi3d_layout(tmp_path)
    split = split_of("mpi3d", Request(tmp_path, source_rows=500, test_rows=100), target)
    assert set(split.x[:, 0, 0, 2]) == {0, 1, 2} - {number} == set(split.x[split.validation, 0, 0, 2])
    assert set(split.x_test[:, 0, 0, 2]) == {number}
    assert split.x.dtype == np.uint8
    assert_allclose(split.y, split.x[:, 0, 0, :2] / (6 * 39))
    assert len(DATASETS["mpi3d_dino"](Request(tmp_path))) == 6


def test_rows_are_read_in_bounded_memory_and_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("SCR_DINO_CACHE", str(tmp_path))
    np.savez_compressed(
        tmp_path / "big.npz", images=np.broadcast_to(np.arange(100_000).astype(np.uint8)[:, None], (100_000, 1000))
    )
    rows = np.array([99_999, 3, 4096, 50_001])
    tracemalloc.start()
    assert_array_equal(archives.read_rows(tmp_path / "big.npz", "images", rows)[:, 0], rows % 256)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    next((tmp_path / "rows").iterdir()).write_bytes(b"PK damaged")
    assert_array_equal(archives.read_rows(tmp_path / "big.npz", "images", rows)[:, 0], rows % 256)
    (tmp_path / "big.npz").write_bytes((tmp_path / "big.npz").read_bytes()[:5000])
    with pytest.raises(DataError, match="damaged"):
        archives.read_rows(tmp_path / "big.npz", "images", rows)
