import numpy as np
import pytest

import dino


def test_a_users_own_import_has_the_names_that_work():
    *_, kernel_fn = dino.stax.serial(dino.stax.Dense(1))
    import neural_tangents as nt

    x = np.arange(8, dtype=np.float32).reshape(4, 2)
    kernel = nt.batch(kernel_fn, batch_size=2, device_count=0)(x, x)
    assert isinstance(kernel, nt.Kernel)
    np.testing.assert_allclose(kernel.nngp, x @ x.T / 2)
    assert nt.__version__ == "0.6.5"
    with pytest.raises(AttributeError, match="empirical kernels do not import"):
        _ = nt.empirical_ntk_fn
