"""The public pure functions give the same with and without `jit`, and refuse shapes that would broadcast."""

import chex
import jax
import numpy as np
import pytest
from absl.testing import parameterized

from dino import distribution, limit, mmd
from scr_jax import losses, mixing

RNG = np.random.default_rng(0)
F, G, Y = (RNG.normal(size=shape).astype(np.float32) for shape in ((8, 12), (8, 12), 8))
K, DOMAINS, COLUMN = F @ F.T, F.reshape(2, 4, 12), Y[:, None]

# Each function with arguments that fit, and with some that do not.
CASES = [
    (losses.relational_std_loss, (F, Y), (F, Y[:7])),
    (losses.rml_loss, (F, Y), (F, Y[None])),
    (losses.ranksim_loss, (F, Y), (F[0], Y)),
    (losses.rank_n_contrast_loss, (F, Y), (F, Y[:1])),
    (losses.spectral_norm, (F,), (Y,)),
    (losses.spectral_alignment_loss, (F, G), (F, G.T)),
    (losses.nuclear_alignment_loss, (F, G), (F, G.T)),
    (losses.frobenius_alignment_loss, (F, G), (COLUMN, Y)),
    (losses.rsd_loss, (F, G), (F, G.T)),
    (losses.dare_gram_loss, (F, G), (F, G.T)),
    (losses.irm_penalty, (Y.reshape(2, 4), -Y.reshape(2, 4)), (Y.reshape(2, 4, 1), Y.reshape(2, 4))),
    (losses.coral_loss, (DOMAINS,), (F,)),
    (losses.feature_variance_loss, (DOMAINS,), (F,)),
    (losses.group_dro_loss, (Y, Y), (Y, COLUMN)),
    (mixing.mix, (F, G, 0.3), (Y, COLUMN, 0.3)),
    (mixing.transport_partners, (F, G), (F, G[:4])),
    (mixing.c_mixup_partners, (jax.random.key(0), Y, np.sort(Y), 0.5), (jax.random.key(0), F, Y, 0.5)),
    (mmd.gram_mmd, (K, K[:3, :3], K[:, :3]), (K, K[:3, :3], K)),
    (mmd.bound_terms, (Y, Y[:3], 2.0, 0.5), (Y, COLUMN, 2.0, 0.5)),
    (limit.gradient_flow_moments, ((K, K), (K, K, K), COLUMN), ((K, K), (K, K, Y), COLUMN)),
    (limit.gradient_flow_variance, (K, K, K, Y), (K, K, K, COLUMN)),
    (distribution.own_basis, (np.arange(3), np.arange(2)), (np.arange(3)[:, None], np.arange(2))),
]


class TestContracts(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    @parameterized.named_parameters((function.__name__, function, bad) for function, _, bad in CASES)
    def test_a_misfit_is_refused(self, function, arguments):
        with pytest.raises(AssertionError, match=r"\[Chex\]"):
            self.variant(function)(*arguments)


@pytest.mark.parametrize(("function", "arguments"), [case[:2] for case in CASES], ids=[c[0].__name__ for c in CASES])
def test_jit_changes_nothing(function, arguments):
    chex.assert_trees_all_close(jax.jit(function)(*arguments), function(*arguments), rtol=2e-3, atol=1e-3)
