import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx
from numpy.testing import assert_allclose
from scipy.special import expit

from scr_jax import SCRRegressor
from scr_jax.models import deepdta
from scr_jax.models.lstnet import GRU
from scr_jax.models.pooling import max_pool
from scr_jax.network import Network
from shift_core.training.networks.convnet import Downsample

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("model", "shape", "features", "parameters"),
    [
        ("mlp", (5,), 128, 6 * 128 + 129 * 128),
        ("lstnet", (168, 8), 170, 49 * 50 + 2 * 51 * 150 + (51 + 6) * 15 + 25),
        ("resnet18", (28, 28, 3), 512, 11_176_512),
    ],
)
def test_published_sizes(model, shape, features, parameters):
    outline = Network(model, (), shape, 1, False).outline
    assert outline.head.in_features == features
    assert sum(leaf.size for leaf in jax.tree.leaves(nnx.state(outline.backbone, nnx.Param))) == parameters


def test_gru_follows_the_standard_equations():
    gru, sequence, state = GRU(3, 4, nnx.Rngs(0)), RNG.normal(size=(5, 2, 3)).astype(np.float32), np.zeros((2, 4))
    for row in sequence:
        a, b = (
            np.split(v @ layer.kernel[...] + layer.bias[...], 3, axis=1)
            for v, layer in ((row, gru.from_input), (state, gru.from_state))
        )
        update = expit(a[1] + b[1])
        state = (1 - update) * np.tanh(a[2] + expit(a[0] + b[0]) * b[2]) + update * state
    assert_allclose(gru(sequence), state, atol=1e-5)


@pytest.mark.parametrize("size", [(8, 6), (7, 5)])
def test_max_pool_and_its_gradient_equal_flaxs_even_with_ties(size):
    x = RNG.integers(4, size=(2, *size, 3)).astype(np.float32)
    expected, pull_expected = jax.vjp(lambda x: nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1))), x)
    pooled, pull = jax.vjp(max_pool, x)
    incoming = RNG.normal(size=expected.shape).astype(np.float32)
    assert_allclose(pooled, expected)
    assert_allclose(pull(incoming), pull_expected(incoming), atol=1e-6)


@pytest.mark.parametrize(("size", "outputs"), [((8, 8), 2), ((7, 5), 2), ((7, 5), 16)])
def test_downsample_is_a_strided_convolution(size, outputs):
    layer, x = Downsample(3, outputs, nnx.Rngs(0)), RNG.normal(size=(2, *size, 3)).astype(np.float32)
    kernel = np.asarray(layer.linear.kernel[...]).reshape(2, 2, 2, 2, 3, -1).swapaxes(1, 2).reshape(4, 4, 3, -1)
    expected = jax.lax.conv_general_dilated(
        x, kernel, (2, 2), [(1, 1 + n % 2) for n in size], dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    assert_allclose(layer(x), expected, atol=1e-5)


def test_lstnet_fine_tunes_on_windows():
    x = np.cumsum(RNG.normal(size=(100, 60, 2)), axis=1)
    model = SCRRegressor("paper", epochs=5, beta=1e-6, random_state=0).fit(x, x[:, -1] / 8)
    assert model.score(x, x[:, -1] / 8) > 0.5


def test_deepdta_encoding():
    assert (len(deepdta.DRUG_SYMBOLS) + 1, len(deepdta.PROTEIN_SYMBOLS) + 1) == (63, 26)
    tokens = deepdta.encode_pairs(["0é#", "C" * 200], ["aJZ", "A" * 2000])[..., 0]
    assert tokens[0, :4].tolist() == [1, 0, 11, 0]
    assert tokens[0, 100:104].tolist() == [1, 0, 25, 0]
    assert tokens.shape == (2, 1100)
    assert tokens[1].all()


@pytest.mark.parametrize("keep_real", [True, False])
def test_deepdta_mixing_with_full_weight_on_the_anchors_changes_nothing(keep_real):
    branch, tokens = deepdta.Branch(5, (2, 2, 2), nnx.Rngs(0)), RNG.integers(5, size=(4, 12))

    def anchors(hidden):
        return jax.numpy.concatenate([hidden[:2]] * (1 + keep_real))

    plain = branch(tokens, deepdta.no_mix)
    for _ in range(4):
        assert_allclose(branch(tokens, anchors), anchors(plain), atol=1e-6)


def test_resnet_weights_come_from_a_folder_and_misfits_are_refused(tmp_path):
    kernel, variance = RNG.normal(size=(64, 3, 7, 7)).astype(np.float32), np.arange(128, dtype=np.float32)
    weights = {"conv1.weight": kernel, "layer2.0.downsample.1.running_var": variance, "fc.bias": variance}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    params, statistics = Network("resnet18", (), (16, 16, 3), 2, True).initialise(np.array([0]), str(tmp_path))
    assert params["backbone.conv1.kernel"][0, 1, 2, 0, 5] == kernel[5, 0, 1, 2]
    assert_allclose(statistics["backbone.layer2.0.downsample.1.var"][0], variance)
    with pytest.raises(ValueError, match="do not fit this model"):
        Network("mlp", (), (4,), 1, False).initialise(np.array([0]), str(tmp_path))
