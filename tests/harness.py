"""Tests that run on jtf and must give what TensorFlow gave. See docs/ops.md."""

import inspect
import sys
from collections import Counter
from functools import partial
from unittest import mock

import jax
import numpy as np
import pytest

import jtf
from tests.recording import Raised, plain

# The relative tolerance, and the absolute one as a share of a typical value.
_TOLERANCES = {
    "bfloat16": (4e-2, 2e-2),
    "float16": (1e-2, 4e-3),
    "float32": (1e-4, 1e-5),
    "complex64": (1e-4, 1e-5),
    "float64": (1e-8, 1e-10),
    "complex128": (1e-8, 1e-10),
}

f16, f32, f64, c64, c128, i8, i16, i32, i64, u8, u16, u32, u64, boolean = (
    partial(np.array, dtype=code)
    for code in ("f2", "f4", "f8", "c8", "c16", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?")
)

_draws = Counter()


def strings(value):
    items = np.array(value, object)
    encoded = [item.encode() if isinstance(item, str) else item for item in items.flat]
    return np.array(encoded, object).reshape(items.shape)


def normal(*shape, dtype=np.float32):
    """Random values that depend only on how many the calling file, or program, has drawn."""
    caller = sys._getframe(1).f_code.co_filename
    _draws[caller] += 1
    values = np.random.RandomState(_draws[caller]).standard_normal((2, *shape))
    is_complex = np.dtype(dtype).kind == "c"
    return np.asarray(values[0] + 1j * values[1] if is_complex else values[0]).astype(dtype)


def assert_same(got, want, where="result"):
    """Dtypes and shapes exactly, and floats to the tolerance of their dtype."""
    if isinstance(want, dict):
        assert sorted(got) == sorted(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]")
    elif isinstance(want, list):
        assert isinstance(got, list) and len(got) == len(want), f"{where}: {got} is not {want}"
        for index, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(want, float):
        assert got == pytest.approx(want, rel=1e-4, abs=1e-5, nan_ok=True), where
    elif not isinstance(want, np.ndarray):
        assert got == want, where
    else:
        assert isinstance(got, np.ndarray), f"{where}: {got!r} is not a tensor"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), where
        _assert_close(got, want, where)


def _assert_close(got, want, where):
    if want.dtype.name not in _TOLERANCES:
        wide = np.float64 if want.dtype.name.startswith("float") else object
        np.testing.assert_array_equal(got.astype(wide), want.astype(wide), where)
        return
    rtol, atol = _TOLERANCES[want.dtype.name]
    got, want = (
        x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (got, want)
    )
    sizes = np.abs(want[np.isfinite(want) & (want != 0)])
    scale = max(1.0, np.median(sizes)) if sizes.size else 1.0
    np.testing.assert_allclose(got, want, rtol, atol * scale, err_msg=where)


def verify(run, want, traced=False):
    if not isinstance(want, Raised):
        assert_same(plain(run()), want)
        return
    with pytest.raises(Exception) as raised:
        run()
    # While tracing, TensorFlow reports a bad shape as a ValueError.
    accepted = {want.error, "ValueError"} if traced else {want.error}
    if accepted.isdisjoint(kind.__name__ for kind in raised.type.__mro__):
        raise AssertionError(f"TensorFlow raises {want.error}") from raised.value


def _is_input(value):
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, np.ndarray) for item in items)


def _attribute(tf, value):
    if isinstance(value, list | tuple):
        return [_attribute(tf, item) for item in value]
    return tf.as_dtype(value.name) if type(value).__name__ == "DType" else value


class Case:
    def __init__(self, op, /, **keywords):
        self.op = op
        self.arrays, self.tree = jax.tree.flatten(
            {k: v for k, v in keywords.items() if _is_input(v)}
        )
        self.attrs = {name: value for name, value in keywords.items() if not _is_input(value)}
        self.has_gradient, self.in_jax = False, False
        self.compared = lambda outputs: outputs

    def with_gradient(self, in_jax=True):
        """Pass `in_jax=False` for a host op, which JAX cannot differentiate."""
        self.has_gradient, self.in_jax = True, in_jax
        return self

    def comparing(self, function):
        """`function` takes the op's result as NumPy: one array, or a list of them."""
        self.compared = function
        return self

    def constants(self, tf):
        return [tf.constant(array, tf.as_dtype(array.dtype)) for array in self.arrays]

    def apply(self, tf, *tensors):
        attrs = {name: _attribute(tf, value) for name, value in self.attrs.items()}
        return getattr(tf.raw_ops, self.op)(**self.tree.unflatten(tensors), **attrs)

    def eager(self, tf):
        return self.compared(plain(self.apply(tf, *self.constants(tf))))

    def folded(self, tf):
        return self.compared(
            plain(tf.function(lambda: self.apply(tf, *self.constants(tf)), autograph=False)())
        )

    def compiled(self, tf):
        function = tf.function(lambda *tensors: self.apply(tf, *tensors), autograph=False)
        return self.compared(plain(function(*self.constants(tf))))

    def _real_outputs(self, tf, tensors):
        outputs = tf.nest.flatten(self.apply(tf, *tensors))
        return [y for y in outputs if y.dtype.is_floating or y.dtype.is_complex]

    def _sources(self):
        return [i for i, array in enumerate(self.arrays) if array.dtype.name in _TOLERANCES]

    def gradient(self, tf):
        tensors = self.constants(tf)
        sources = [tensors[index] for index in self._sources()]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = self._real_outputs(tf, tensors)
        upstream = [tf.constant(_upstream(y.shape, y.dtype.as_numpy_dtype)) for y in outputs]
        return tape.gradient(outputs, sources, upstream, unconnected_gradients="zero")

    def jax_gradient(self, tf):
        def forward(*sources):
            tensors = dict(enumerate(self.constants(tf))) | dict(zip(self._sources(), sources))
            return self._real_outputs(tf, tensors.values())

        with jax.enable_x64(True):
            function, params = tf.to_jax(tf.function(forward, autograph=False))

            def gradient(*sources):
                outputs, backward = jax.vjp(lambda *x: function(params, *x)[0], *sources)
                upstream = [np.conj(_upstream(y.shape, y.dtype)) for y in outputs]
                return [grad.conj() for grad in backward(upstream)]

            return list(
                map(np.asarray, jax.jit(gradient)(*(self.arrays[i] for i in self._sources())))
            )


def _upstream(shape, dtype):
    return np.asarray(np.random.RandomState(0).standard_normal(tuple(shape))).astype(dtype)


def op_tests(cases):
    """One test for each case and mode."""
    runs = [
        pytest.param(name, mode, id=f"{name}-{mode}")
        for name, case in cases.items()
        for mode, wanted in {
            "eager": True,
            "folded": True,
            "compiled": True,
            "gradient": case.has_gradient,
            "jax_gradient": case.in_jax,
        }.items()
        if wanted
    ]

    @pytest.mark.parametrize(("name", "mode"), runs)
    def test(name, mode, recorded, request):
        case, reference = cases[name], "gradient" if "gradient" in mode else "eager"
        key = f"{request.node.originalname}/{name}/{reference}"
        want = recorded(getattr(case, reference), key)
        if not request.config.getoption("--record"):
            verify(lambda: getattr(case, mode)(jtf), want, traced=mode != reference)

    test.cases = cases
    return test


def program(function=None, *, traced=False, raises=False):
    """A test from a function of either library. Pass `raises` if it is meant to end in an error."""
    if function is None:
        return partial(program, traced=traced, raises=raises)
    fixtures = list(inspect.signature(function).parameters)[1:]

    @pytest.mark.parametrize("mode", ["eager", "traced"] if traced else ["eager"])
    def test(mode, recorded, request):
        def run(tf):
            arguments = [request.getfixturevalue(name) for name in fixtures]
            with mock.patch.dict(_draws, clear=True):
                call = partial(function, tf, *arguments)
                return tf.function(lambda: call())() if mode == "traced" else call()

        want = recorded(run)
        assert isinstance(want, Raised) == raises, f"TensorFlow gives {want}"
        assert want is not None, "the program returns nothing to compare"
        if not request.config.getoption("--record"):
            verify(lambda: run(jtf), want, traced=mode == "traced")

    return test
