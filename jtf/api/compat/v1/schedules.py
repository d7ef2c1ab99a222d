"""Learning rates that change with the step. Eagerly, each is a function that gives the rate."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jtf
from jtf.api._shared.wrapping import Name


def _schedule(rate_at: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(rate_at)
    def schedule(*args: Any, **kwargs: Any) -> Any:
        current = functools.partial(rate_at, *args, **kwargs)
        return current if jtf.executing_eagerly() else current()

    return schedule


def _alike(learning_rate: Any, global_step: Any, *settings: Any) -> list[Any]:
    """All of them as tensors of the rate's dtype."""
    if global_step is None:
        raise ValueError("A learning rate that decays needs a global_step.")
    rate = jtf.convert_to_tensor(learning_rate)
    return [rate, *(jtf.cast(each, rate.dtype) for each in (global_step, *settings))]


def _by_periods(formula: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    @_schedule
    def decay(
        learning_rate: Any,
        global_step: Any,
        decay_steps: Any,
        decay_rate: Any,
        staircase: bool = False,
        name: Name = None,
    ) -> Any:
        rate, step, length, speed = _alike(learning_rate, global_step, decay_steps, decay_rate)
        periods = jtf.floor(step / length) if staircase else step / length
        return jtf.multiply(rate, formula(speed, periods), name)

    return decay


@_schedule
def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: Name = None,
) -> Any:
    settings = decay_steps, end_learning_rate, power
    rate, step, length, end, power = _alike(learning_rate, global_step, *settings)
    if cycle:
        length *= jtf.maximum(jtf.math.ceil(step / length), 1)
    return jtf.add((rate - end) * (1 - jtf.minimum(step, length) / length) ** power, end, name)


@_schedule
def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: Name = None
) -> Any:
    rate, step, length = _alike(learning_rate, global_step, decay_steps)
    remaining = 0.5 * (1 + jtf.cos(math.pi * (jtf.minimum(step, length) / length)))
    return jtf.multiply(rate, (1 - alpha) * remaining + alpha, name)


@_schedule
def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: Name = None
) -> Any:
    """Each boundary is the last step of the value before it."""
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need one more value, not {len(values)}.")
    step = jtf.convert_to_tensor(x)
    is_past = step > jtf.convert_to_tensor(boundaries, step.dtype)
    return jtf.gather(jtf.stack(list(values)), jtf.math.count_nonzero(is_past), name=name)


NAMES: dict[str, Any] = {
    "train.cosine_decay": cosine_decay,
    "train.exponential_decay": _by_periods(lambda speed, periods: speed**periods),
    "train.inverse_time_decay": _by_periods(lambda speed, periods: 1 / (1 + speed * periods)),
    "train.natural_exp_decay": _by_periods(lambda speed, periods: jtf.exp(-speed * periods)),
    "train.piecewise_constant": piecewise_constant,
    "train.piecewise_constant_decay": piecewise_constant,
    "train.polynomial_decay": polynomial_decay,
}
