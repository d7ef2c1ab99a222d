"""`to_jax` and `from_jax`. See docs/jax.md."""

import functools
import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax import lax

from jtf.compile.checks import Report
from jtf.compile.embedding.embedded import Embedded
from jtf.compile.settings import default_device_type
from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError
from jtf.core.graph import Function
from jtf.core.resources import VariableCell
from jtf.ops.control.jax_call import holding
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.dispatch import apply
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.loading.choosing import function_of
from jtf.runtime.loading.signature import Signature
from jtf.runtime.module import Module
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import EagerTensor, Tensor
from jtf.runtime.variables import Variable

Checks = Literal["raise", "return", "off"]
Params = dict[str, jax.Array]


def to_jax(
    signature_or_function: Any, checks: Checks = "raise", *, device_type: str | None = None
) -> tuple["JaxFunction", Params]:
    """A pure function `fn(params, *args, rng=None, **kwargs)`, and its variables by name.

    It gives `(outputs, new_params)`, and with `checks="return"` also a value for `fn.check`.
    Kernels are chosen for `device_type`, which is by default that of JAX's default back end.
    """
    if checks not in ("raise", "return", "off"):
        raise ValueError(f"checks must be 'raise', 'return' or 'off', not {checks!r}")
    source = function_of(signature_or_function)
    if isinstance(source, PolymorphicFunction) and source.input_signature is not None:
        source = source.get_concrete_function()
    function = JaxFunction(source, checks, (device_type or default_device_type()).upper())
    with jax.enable_x64(True):
        return function, {name: jax.device_put(c.value) for name, c in function.cells.items()}


class _Call(NamedTuple):
    """A graph, the values for its inputs, and the structure of its outputs."""

    function: Function
    specs: Sequence[TensorSpec]
    values: Sequence[Any]
    outputs: Any


class JaxFunction:
    def __init__(self, source: Any, checks: Checks, device_type: str) -> None:
        self._source, self._checks, self._device_type = source, checks, device_type
        self._report = Report()
        self._embedded: dict[Function, Embedded] = {}
        self._jitted: dict[Hashable, Callable[..., Any]] = {}
        self.__name__ = source.name
        if isinstance(source, PolymorphicFunction):
            cells = _reachable_variables(source.python_function)
            traces = source.concrete_functions()
            cells += [cell for each in traces for cell in self._embed(each.function).variables]
        else:
            cells = self._embed(source.function).variables
        self.cells = _by_name(
            c for c in cells if c.value is not None and not c.dtype.numpy.hasobject
        )

    def _embed(self, function: Function) -> Embedded:
        if function not in self._embedded:
            report = None if self._checks == "off" else self._report
            self._embedded[function] = Embedded(function, self._device_type, report)
        return self._embedded[function]

    def __repr__(self) -> str:
        return f"<JAX function of {len(self.cells):,} params, from {self._source!r}>"

    def __call__(self, params: Params, /, *args: Any, rng: Any = None, **kwargs: Any) -> Any:
        if self.cells and not isinstance(params, Mapping):
            raise TypeError(
                f"The first argument must be the params that to_jax gave, not {type(params)}: "
                "call fn(params, inputs)."
            )
        call = self._bound(args, kwargs)
        embedded = self._embed(call.function)
        names = self._names(embedded, params)
        values = [_conformed(value, spec) for value, spec in zip(call.values, call.specs)]
        known = {
            index: np.array(values[index], call.specs[index].dtype.numpy)
            for index in embedded.deciding_inputs
            if not isinstance(values[index], jax.core.Tracer)
        }
        key = call.function, *((i, value.shape, value.tobytes()) for i, value in known.items())
        if key not in self._jitted:
            self._jitted[key] = jax.jit(functools.partial(self._run, embedded, names, known))
        traced = [None if index in known else value for index, value in enumerate(values)]
        with jax.enable_x64(True):
            outputs, changes, failure = self._jitted[key]([params[n] for n in names], traced, rng)
        results = _packed(call.outputs, outputs, isinstance(self._source, Signature))
        if self._checks == "return":
            return results, {**params, **changes}, failure
        if isinstance(failure, jax.core.Tracer):
            self._check_when_run(failure)
        else:
            self.check(failure)
        return results, {**params, **changes}

    def _run(
        self, embedded: Embedded, names: Any, known: Any, values: Any, traced: Any, rng: Any
    ) -> Any:
        state = {self.cells[name]: value for name, value in zip(names, values)}
        inputs = [known.get(index, value) for index, value in enumerate(traced)]
        outputs, changes, failure = embedded(state, inputs, rng)
        return outputs, {n: changes[c] for n, c in self.cells.items() if c in changes}, failure

    def check(self, failure: Any) -> None:
        """Raises the first error among what calls with `checks="return"` gave as third results."""
        if failure is not None:
            words = np.ascontiguousarray(failure)
            for row in words.view(np.int64).reshape(-1, words.shape[-2]):
                if error := self._report.error(row):
                    raise error

    def _check_when_run(self, failure: jax.Array) -> None:
        @jax.custom_batching.custom_vmap
        def raise_first(words: jax.Array) -> None:
            failed = (words[..., 0, :] != 0).any()
            lax.cond(failed, lambda: jax.debug.callback(self.check, words), lambda: None)

        raise_first.def_vmap(lambda size, batched, words: (raise_first(words), None))
        raise_first(failure)

    def assign(self, params: Mapping[str, Any]) -> None:
        """Writes parameters back into the variables, so that the model uses and saves them."""
        values = {
            self._cell(name, v): np.array(v, self.cells[name].dtype.numpy)
            for name, v in params.items()
        }
        for cell, value in values.items():
            cell.assign(value)

    def _cell(self, name: str, value: Any) -> VariableCell:
        if name not in self.cells:
            raise InvalidArgumentError.because(
                f"there is no variable named '{name}'", f"use one of {list(self.cells)}"
            )
        cell = self.cells[name]
        if not cell.declared_shape.is_compatible_with(np.shape(value)):
            raise InvalidArgumentError.because(
                f"variable '{name}' has shape {cell.declared_shape}, not {np.shape(value)}"
            )
        return cell

    def _names(self, embedded: Embedded, params: Params) -> list[str]:
        used, offered = set(embedded.variables), set(self.cells.values())
        if unseen := [c.name for c in used - offered if hasattr(c.value, "dtype")]:
            raise InvalidArgumentError.because(
                f"'{self.__name__}' uses variables that to_jax did not find: {sorted(unseen)}",
                "call the function once, or give it an input_signature, before to_jax",
            )
        names = [name for name, cell in self.cells.items() if cell in used]
        if missing := [name for name in names if name not in params]:
            raise InvalidArgumentError.because(
                f"params lacks {missing}", "pass all the parameters that to_jax returned"
            )
        for name in names:
            self._cell(name, params[name])
        return names

    def _bound(self, args: Sequence[Any], kwargs: dict[str, Any]) -> _Call:
        source = self._source
        if isinstance(source, Signature):
            values = list(source.bind(*args, **kwargs).values())
            return _Call(source.function, list(source.inputs.values()), values, source.outputs)
        if isinstance(source, PolymorphicFunction):
            described = nest.map_structure(_spec_or_itself, (args, kwargs))
            source = source.get_concrete_function(*described[0], **described[1])
        specs = nest.flatten(source.structured_input_signature)
        given = source.bind(*args, **kwargs)
        nest.assert_same_structure(source.structured_input_signature, given, check_types=False)
        pairs = [p for p in zip(specs, nest.flatten(given)) if isinstance(p[0], TensorSpec)]
        return _Call(
            source.function, [s for s, _ in pairs], [v for _, v in pairs], source.output_specs
        )


def _packed(specs: Any, outputs: Iterable[Any], keeps_order: bool) -> Any:
    """A signature gives its outputs in the order of their names, which need not be sorted."""
    remaining = iter(outputs)
    if not all(spec is None or isinstance(spec, TensorSpec) for spec in nest.flatten(specs)):
        raise TypeError("to_jax needs dense outputs: return a sparse or ragged tensor's parts")
    if keeps_order:
        return dict(zip(specs, remaining))
    return nest.map_structure(lambda spec: spec if spec is None else next(remaining), specs)


def _spec_or_itself(value: Any) -> Any:
    is_array = isinstance(value, jax.Array | np.ndarray | np.generic | EagerTensor)
    return TensorSpec(value.shape, dt.as_dtype(value.dtype)) if is_array else value


def _conformed(value: Any, spec: TensorSpec) -> Any:
    """An array for an input. Its width may differ, as a 32-bit `jax.jit` narrows its arguments."""
    if not isinstance(value, jax.Array | np.ndarray):
        value = convert_to_tensor(value, dtype_hint=spec.dtype).array
    found, wanted = dt.as_dtype(value.dtype), spec.dtype
    kinds = [(t.is_floating, t.is_complex, t.is_bool, t.is_numeric) for t in (found, wanted)]
    would_wrap = found.is_integer and found.size > wanted.size
    if would_wrap and isinstance(value, np.ndarray):
        would_wrap = not np.array_equal(value.astype(wanted.numpy), value)
    if kinds[0] != kinds[1] or would_wrap or not spec.shape.is_compatible_with(value.shape):
        raise InvalidArgumentError.because(
            f"input '{spec.name}' must be {wanted.name} of shape {spec.shape}, but is "
            f"{found.name} of shape {value.shape}",
            "cast or reshape the value",
        )
    return value


def _by_name(cells: Iterable[VariableCell]) -> dict[str, VariableCell]:
    named: dict[str, VariableCell] = {}
    for cell in dict.fromkeys(cells):
        name, copies = cell.name, 0
        while name in named:
            copies += 1
            name = f"{cell.name}_{copies}"
        named[name] = cell
    return named


def _reachable_variables(function: Any) -> list[VariableCell]:
    """The variables that a function names, or that are in the modules and lists that it names."""
    roots = [function, getattr(function, "__self__", None)]
    if inspect.isfunction(function) or inspect.ismethod(function):
        scopes = inspect.getclosurevars(function)
        roots += [*scopes.nonlocals.values(), *scopes.globals.values()]
    cells = []
    for leaf in nest.flatten(roots):
        variables = leaf.variables if isinstance(leaf, Module) else [leaf]
        cells += [each.cell for each in variables if isinstance(each, Variable)]
    return cells


def from_jax(function: Callable[..., Any]) -> Callable[..., Any]:
    """A JAX function as one op: it takes and gives tensors, traces, and has a gradient."""
    ops: dict[Hashable, Function] = {}
    name = re.sub(r"\W", "", getattr(function, "__name__", "jax"))
    # 64-bit types stay as the user has them, unless the inputs need them.
    user_setting = bool(jax.enable_x64.value)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = jax.tree.flatten((args, kwargs))
        is_array = [isinstance(x, Tensor | Variable | np.ndarray | jax.Array) for x in leaves]
        tensors = [convert_to_tensor(x) for x, wanted in zip(leaves, is_array) if wanted]
        rest = tuple(None if wanted else x for x, wanted in zip(leaves, is_array))
        is_wide = user_setting or any(t.dtype.real_dtype.size == 8 for t in tensors)

        def flat(*arrays: Any) -> Any:
            remaining = iter(arrays)
            args, kwargs = jax.tree.unflatten(
                tree, [next(remaining) if x is None else x for x in rest]
            )
            with jax.enable_x64(is_wide):
                return jax.tree.map(jax.numpy.asarray, function(*args, **kwargs))

        key = tree, rest, tuple(map(type, rest)), is_wide
        results, structure = jax.tree.flatten(_result_specs(flat, tensors))
        attrs = {
            "Tin": tuple(tensor.dtype for tensor in tensors),
            "Tout": tuple(result.dtype for result in results),
            "f": ops.setdefault(key, holding(name, flat)),
        }
        outputs = apply("_JaxCall", tensors, attrs, name)
        for output, result in zip(outputs, results):
            output.set_shape(result.shape)
        return jax.tree.unflatten(structure, outputs)

    return call


def _result_specs(flat: Callable[..., Any], tensors: Sequence[Any]) -> Any:
    if any(tensor.shape.rank is None for tensor in tensors):
        raise ValueError("from_jax needs to know the rank of each input: use ensure_shape.")
    shapes = [
        jax.ShapeDtypeStruct([1 if size is None else size for size in t.shape], t.dtype.numpy)
        for t in tensors
    ]
    with jax.enable_x64(True):
        results = jax.eval_shape(flat, *shapes)
    is_exact = all(tensor.shape.is_fully_defined() for tensor in tensors)
    return jax.tree.map(
        lambda y: TensorSpec(y.shape if is_exact else [None] * y.ndim, dt.as_dtype(y.dtype)),
        results,
    )
