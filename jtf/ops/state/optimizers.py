"""Optimiser updates. One rule serves dense and sparse gradients, and both kinds of variable."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from jtf.ops.common import check_indices, require_rank, require_shape, widened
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
    no_gradient,
    op,
    require,
)
from jtf.ops.state import optimizer_rules as rules
from jtf.ops.state.rows import update_rows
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
        require_shape(grad, values[0].shape, "the gradient")
        values = apply(values, grad)
    else:
        require_rank(indices, 1, "indices")
        require(values[0].ndim >= 1, "var must have at least one dimension")
        require_shape(grad, (len(indices), *values[0].shape[1:]), "the gradient")
        check_indices(indices, len(values[0]))
        values = update_rows(values, grad, indices, apply)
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
