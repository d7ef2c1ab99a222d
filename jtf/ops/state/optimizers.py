"""Optimiser updates. One rule serves dense and sparse gradients, and both kinds of variable."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from jtf.ops.common import check_indices, require_rank, widened
from jtf.ops.declare import (
    COMPLEX,
    FLOAT,
    INDEX,
    NUMERIC,
    PORTABLE,
    Array,
    DType,
    Effect,
    Types,
    check,
    context,
    no_gradient,
    op,
    require,
    xp,
)
from jtf.ops.state import optimizers_rules as rules
from jtf.ops.state.variables import read, write

_FLAGS = ("update_slots", "use_nesterov", "multiply_linear_by_lr")


@dataclass(frozen=True)
class Rule:
    """An update function, and what its parameters say about its ops."""

    function: Callable[..., rules.Updated]
    variables: list[str]
    inputs: list[str]
    flags: list[str]

    @classmethod
    def of(cls, function: Callable[..., rules.Updated]) -> "Rule":
        parameters, kind = inspect.signature(function).parameters.values(), inspect.Parameter
        kinds = kind.POSITIONAL_ONLY, kind.POSITIONAL_OR_KEYWORD, kind.KEYWORD_ONLY
        return cls(function, *([p.name for p in parameters if p.kind is each] for each in kinds))

    @property
    def gradient(self) -> str:
        return "grad" if "grad" in self.inputs else "delta"

    def apply(self, values: Sequence[Array], grad: Array, given: Mapping[str, Any]) -> list[Array]:
        updated = self.function(*map(widened, values), **{self.gradient: widened(grad)}, **given)
        return [each.astype(grad.dtype) for each in updated]


def _earlier_repeats(indices: Array) -> Array:
    """For each index, how many before it are the same."""
    order = xp.argsort(indices, stable=True)
    ordered = indices[order]
    return (xp.arange(len(indices)) - xp.searchsorted(ordered, ordered))[xp.argsort(order)]


def _update_rows(
    values: list[Array], grad: Array, indices: Array, apply: Callable[..., list[Array]]
) -> list[Array]:
    """Updates the rows at `indices`, in rounds, so that a repeated row sees its last update."""
    require_rank(indices, 1, "indices")
    require(values[0].ndim >= 1, "var must have at least one dimension")
    _require_gradient(grad, (len(indices), *values[0].shape[1:]))
    rows = len(values[0])
    check_indices(indices, rows)
    if grad.size == 0 or rows == 0:
        return values
    rounds = _earlier_repeats(indices)
    if not context().tracing:
        values = [np.array(value) for value in values]
        for number in range(rounds.max() + 1):
            now = indices[rounds == number]
            for value, new in zip(values, apply([v[now] for v in values], grad[rounds == number])):
                value[now] = new
        return values

    def one_round(number: Array, values: list[Array]) -> list[Array]:
        now = xp.where(rounds == number, indices, rows)
        updated = apply([value[indices] for value in values], grad)
        return [value.at[now].set(new, mode="drop") for value, new in zip(values, updated)]

    return lax.fori_loop(0, rounds.max() + 1, one_round, values)


def _require_gradient(grad: Array, shape: tuple[int, ...]) -> None:
    require(grad.shape == shape, f"the gradient must have shape {list(shape)}: {list(grad.shape)}")


def _check_signs(scalars: Mapping[str, Array], lr_may_be_zero: bool) -> None:
    for name, value in scalars.items():
        if name == "lr_power":
            check(value <= 0, "lr_power must not be positive, but is {}", value)
        elif name == "lr" and not lr_may_be_zero:
            check(value > 0, "lr must be positive, but is {}", value)
        else:
            check(value >= 0, f"{name} must not be negative, but is {{}}", value)


def update(
    *inputs: Any,
    use_locking: bool = False,
    update_slots: bool = True,
    use_nesterov: bool = False,
    multiply_linear_by_lr: bool = False,
    T: DType,
    rule: Rule,
    names: Sequence[str],
    gives_ref: bool,
) -> Any:
    """One step of an optimiser, on a variable and its slots. Updates are always atomic."""
    cells, given = inputs[: len(rule.variables)], dict(zip(names, inputs[len(rule.variables) :]))
    values = [read(cell, T) for cell in cells]
    for name, value in zip(rule.variables, values):
        require(value.shape == values[0].shape, f"var and {name} differ in shape")
    grad, indices = given.pop(rule.gradient), given.pop("indices", None)
    for name, scalar in given.items():
        require_rank(scalar, 0, name)
        given[name] = widened(scalar)
    is_sparse_ftrl = indices is not None and "lr_power" in given
    if is_sparse_ftrl or rule.function is rules.proximal_adagrad:
        _check_signs(given, lr_may_be_zero=multiply_linear_by_lr)
    flags = dict(zip(_FLAGS, (update_slots, use_nesterov, multiply_linear_by_lr)))
    apply = partial(rule.apply, given=given | {name: flags[name] for name in rule.flags})
    if indices is None:
        _require_gradient(grad, values[0].shape)
        values = apply(values, grad)
    else:
        values = _update_rows(values, grad, indices, apply)
    for cell, value in zip(cells, values):
        write(cell, value)
    return cells[0] if gives_ref else None


def _declare_variant(name: str, rule: Rule, covered: Types, sparse: bool, ref: bool) -> None:
    names = list(rule.inputs)
    typed = {each: "int64" if each == "global_step" else "T" for each in names}
    declared: dict[str, Any] = {"T": NUMERIC}
    if sparse:
        names.insert(names.index(rule.gradient) + 1, "indices")
        typed["indices"], declared["Tindices"] = "Tindices", INDEX
    inputs = [f"{each}: {'ref T' if ref else 'resource'}" for each in rule.variables]
    inputs += [f"{'grad' if sparse and each == 'delta' else each}: {typed[each]}" for each in names]
    name = f"{'' if ref else 'Resource'}{'Sparse' if sparse else ''}Apply{name}"
    absent = {flag: False for flag in _FLAGS if flag not in rule.flags}
    op(
        f"{name}({', '.join(inputs)}){' -> out: ref T' if ref else ''}",
        runs=PORTABLE,
        effects=Effect.READ | Effect.WRITE,
        fixed={"rule": rule, "names": names, "gives_ref": ref, **absent},
        kernel_types={"T": covered},
        **declared,
    )(update)
    no_gradient(name)


def _declare(
    name: str, function: Any, covered: Types = FLOAT, sparse: bool = True, ref: bool = True
) -> None:
    rule = Rule.of(function)
    for is_sparse in {False, sparse}:
        for is_ref in {False, ref}:
            _declare_variant(name, rule, covered, is_sparse, is_ref)


_declare("GradientDescent", rules.gradient_descent, FLOAT | COMPLEX, sparse=False)
_declare("ProximalGradientDescent", rules.proximal_descent)
_declare("Momentum", rules.classic_momentum, FLOAT | COMPLEX)
_declare("KerasMomentum", rules.keras_momentum, FLOAT | COMPLEX, ref=False)
_declare("Adadelta", rules.adadelta, FLOAT | COMPLEX)
_declare("Adagrad", rules.adagrad, FLOAT | COMPLEX)
_declare("AdagradV2", rules.adagrad_v2, FLOAT | COMPLEX)
_declare("ProximalAdagrad", rules.proximal_adagrad)
_declare("AdagradDA", rules.adagrad_dual_averaging)
_declare("Ftrl", rules.ftrl)
_declare("FtrlV2", rules.ftrl_v2)
_declare("RMSProp", rules.rms_prop, FLOAT | COMPLEX)
_declare("CenteredRMSProp", rules.centered_rms_prop, FLOAT | COMPLEX)
_declare("Adam", rules.adam, FLOAT | COMPLEX, sparse=False)
_declare("AdamWithAmsgrad", rules.amsgrad, sparse=False, ref=False)
_declare("AdaMax", rules.adamax, sparse=False)
_declare("AddSign", rules.add_sign, sparse=False)
_declare("PowerSign", rules.power_sign, sparse=False)
