"""Stored programs are found again when nothing has changed, and never when anything has."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import shift_core
from shift_core import numerics
from shift_core.training import compiled as compiled_module
from shift_core.training import program_keys, program_store
from shift_core.training.compiled import compiled, watch

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SCR_DINO_CACHE", str(tmp_path))
    monkeypatch.delenv(program_store.SIZE_VARIABLE, raising=False)
    monkeypatch.setattr(shift_core, "imported_at", time.time())
    return tmp_path / "programs"


@pytest.fixture
def work():
    """Lists each lowering and compilation."""
    names = {"jaxpr_to_mlir_module_duration": "lower", "backend_compile_duration": "compile"}
    done = []

    def listen(event, *_, **__):
        done.extend(name for ending, name in names.items() if event.endswith(ending))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield done
    jax.monitoring.unregister_event_duration_listener(listen)


def distances(x=X):
    """Decorating again forgets what is in memory, as a new process would."""
    return np.asarray(compiled(numerics.feature_distances)(x))


def test_our_code_is_not_even_traced_again(work, folder):
    assert_allclose(distances(), np.linalg.norm(X[:, None] - X, axis=-1), atol=1e-5)
    assert work == ["lower", "compile"]
    assert_allclose(distances(2 * X)[0, 1], 2 * 27**0.5, rtol=1e-6)
    assert work == ["lower", "compile"]
    assert folder.stat().st_mode & 0o077 == 0


def test_a_users_code_is_traced_and_found_by_what_it_computes(work):
    def scaled(weights):
        return compiled(lambda x: x * weights)(np.ones(5000, np.float32))

    first = np.ones(5000, np.float32)
    second = np.where(np.arange(5000) == 2500, 7, first)
    assert [np.asarray(scaled(weights))[2500] for weights in (first, second, first.copy())] == [1, 7, 1]
    assert work == ["lower", "compile", "lower", "compile", "lower"]
    assert [int(compiled(pick)(1, 2)) for pick in (lambda a, b: a + 0, lambda a, b: b + 0)] == [1, 2]


def test_only_our_own_values_name_a_call():
    @dataclass(frozen=True)
    class Own:
        depth: int

    def key(*static):
        return program_keys.call_key(numerics.soft_clip, static, ())

    assert len({key(1), key(1.0), key(True), key("1"), key((1,)), key(numerics.safe_sqrt)} - {None}) == 6
    assert {key(Own(1)), key(lambda x: x), key(jnp.sin), key((object(),))} == {None}


def test_a_name_registered_again_takes_effect(monkeypatch):
    monkeypatch.setattr(program_keys, "_registries", [])
    watch(table := {"loss": jnp.sum})
    apply = compiled(lambda name, x: table[name](x), static_argnums=0)
    assert apply("loss", X) == 15
    for loss, expected in ((jnp.max, 5), (jnp.min, 0)):
        table["loss"] = loss
        assert apply("loss", X) == apply(x=X, name="loss") == expected
        assert jax.vmap(lambda x: apply("loss", x))(X[None]) == expected
        assert program_keys.call_key(numerics.soft_clip, ("loss",), ()) is None


def test_a_patched_constant_or_function_takes_effect_and_leaves_no_trace(monkeypatch):
    assert distances()[0, 0] < 1e-3
    for name, value in (("SQUARED_DISTANCE_FLOOR", 4.0), ("squared_distances", lambda a, b: jnp.full((2, 2), 4.0))):
        with monkeypatch.context() as patch:
            patch.setattr(numerics, name, value)
            assert distances()[0, 0] == 2
        assert distances()[0, 0] < 1e-3


def test_float64_and_precision_have_programs_of_their_own(work):
    apply, x = compiled(numerics.feature_distances), X.astype(float)
    assert apply(x).dtype == np.float32
    with jax.enable_x64(True):
        assert apply(x).dtype == distances(x).dtype == np.float64
    with jax.default_matmul_precision("bfloat16"):
        apply(x)
    assert work.count("compile") == 3


@pytest.mark.parametrize(("part", "redone"), [("_machine", ["lower", "compile"]), ("_source_digest", ["lower"])])
def test_another_processor_or_release_does_not_take_the_program(part, redone, work, monkeypatch):
    distances()
    monkeypatch.setattr(program_keys, part, lambda: "another")
    distances()
    assert work[2:] == redone


def test_source_that_changed_after_the_import_is_not_vouched_for(monkeypatch):
    monkeypatch.setattr(shift_core, "imported_at", 0.0)
    assert program_keys.call_key(numerics.soft_clip, (), ()) is None


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"!"])
def test_a_damaged_entry_is_made_again(damage, folder, work):
    expected = distances()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert_allclose(distances(), expected)
    assert work == ["lower", "compile"] * 2


def test_the_least_recently_used_entries_go_first(folder, monkeypatch):
    monkeypatch.setenv(program_store.SIZE_VARIABLE, "1")
    for age, key in enumerate("abcd"):
        program_store.write(key, bytes(250_000))
        os.utime(folder / key, (age, age))
    program_store.read("a")
    program_store.write("e", bytes(250_000))
    program_store.write("too_large", bytes(2**20))
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c", "d", "e"]


def test_it_can_be_switched_off_and_needs_no_folder(folder, monkeypatch):
    monkeypatch.setenv(program_store.SIZE_VARIABLE, "0")
    expected = distances()
    assert not folder.exists()
    monkeypatch.setenv(program_store.SIZE_VARIABLE, "lots")
    with pytest.raises(ValueError, match="SCR_DINO_PROGRAMS_MB must be a whole number"):
        distances()
    monkeypatch.delenv(program_store.SIZE_VARIABLE)
    folder.write_text("a file is in the way")
    assert_allclose(distances(), expected)


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_folder_that_others_can_write_to_is_not_read(folder, work):
    distances()
    folder.chmod(0o777)
    distances()
    assert work == ["lower", "compile"] * 2


def test_a_callback_still_reaches_python(folder):
    seen = []
    for _ in range(2):
        compiled(lambda x: jax.debug.callback(seen.append, x))(1)
    jax.effects_barrier()
    assert seen == [1, 1]


def test_new_processes_load_lapack_programs_and_notice_edited_source(tmp_path):
    """Also beside JAX's own cache, whose programs cannot be stored again."""
    shutil.copytree(Path(shift_core.__file__).parent, tmp_path / "shift_core")
    script = """
import jax, numpy
before = jax.config.values
from shift_core.root import root
print(float(root(4 * numpy.eye(2))[0, 0]))
assert before.items() <= jax.config.values.items()
"""
    source = "import jax\nfrom shift_core.training.compiled import compiled\n@compiled\ndef root(x):\n"
    source += "    return jax.numpy.tanh(jax.numpy.linalg.cholesky(x) - 2) + {}\n"
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }

    def run(cache):
        own = environment | {"SCR_DINO_CACHE": str(tmp_path / cache)}
        return float(subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=own))

    (tmp_path / "shift_core/root.py").write_text(source.format(1))
    assert [run(cache) for cache in ("first", "first", "second", "second")] == [1, 1, 1, 1]
    (tmp_path / "shift_core/root.py").write_text(source.format(5))
    assert run("first") == 5


def test_an_option_that_xla_has_retired_is_left_out(monkeypatch):
    monkeypatch.setitem(compiled_module._BRIEF_OPTIONS, "xla_cpu_retired", True)
    assert compiled(jnp.sum, brief=True)(X) == 15
