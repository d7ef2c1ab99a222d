"""The arithmetic of each optimiser.

A rule's parameters are its op's inputs, by name and in order: first the variables, which are
positional-only, and then the gradient and scalars. It returns the variables' new values.
"""

from jtf.ops.declare import Array, xp

Updated = tuple[Array, ...]


def _towards(old: Array, new: Array, decay: Array) -> Array:
    return old + (new - old) * (1 - decay)


def _shrunk(x: Array, amount: Array) -> Array:
    """Moves towards zero, without passing it."""
    return xp.sign(x) * xp.maximum(abs(x) - xp.maximum(amount, 0), 0)


def gradient_descent(var: Array, /, alpha: Array, delta: Array) -> Updated:
    return (var - delta * alpha,)


def proximal_descent(var: Array, /, alpha: Array, l1: Array, l2: Array, delta: Array) -> Updated:
    return (_shrunk(var - delta * alpha, alpha * l1) / (1 + l2 * alpha),)


def classic_momentum(
    var: Array, accum: Array, /, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> Updated:
    accum = accum * momentum + grad
    return var - lr * (grad + accum * momentum if use_nesterov else accum), accum


def keras_momentum(
    var: Array, accum: Array, /, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> Updated:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


def adadelta(
    var: Array,
    accum: Array,
    accum_update: Array,
    /,
    lr: Array,
    rho: Array,
    epsilon: Array,
    grad: Array,
) -> Updated:
    accum = accum * rho + grad * grad * (1 - rho)
    step = xp.sqrt(accum_update + epsilon) / xp.sqrt(accum + epsilon) * grad
    return var - step * lr, accum, accum_update * rho + step * step * (1 - rho)


def adagrad_v2(
    var: Array, accum: Array, /, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool
) -> Updated:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (xp.sqrt(accum) + epsilon), accum


def adagrad(var: Array, accum: Array, /, lr: Array, grad: Array, *, update_slots: bool) -> Updated:
    return adagrad_v2(var, accum, lr, 0, grad, update_slots=update_slots)


def proximal_adagrad(
    var: Array, accum: Array, /, lr: Array, l1: Array, l2: Array, grad: Array
) -> Updated:
    accum = accum + grad * grad
    return *proximal_descent(var, lr / xp.sqrt(accum), l1, l2, grad), accum


def adagrad_dual_averaging(
    var: Array,
    gradient_accumulator: Array,
    gradient_squared_accumulator: Array,
    /,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    global_step: Array,
) -> Updated:
    total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    steps = global_step.astype(var.dtype)
    return -lr * _shrunk(total, steps * l1) / (l2 * steps * lr + xp.sqrt(squares)), total, squares


def ftrl_v2(
    var: Array,
    accum: Array,
    linear: Array,
    /,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    l2_shrinkage: Array,
    lr_power: Array,
    *,
    multiply_linear_by_lr: bool,
) -> Updated:
    scale, divisor = (lr, 1) if multiply_linear_by_lr else (1, lr)
    before, accum = accum, accum + grad * grad
    old, new = (xp.where(lr_power == -0.5, xp.sqrt(a), a**-lr_power) for a in (before, accum))
    linear = linear + ((grad + 2 * l2_shrinkage * var) * scale - (new - old) / divisor * var)
    moved = -_shrunk(linear, l1 * scale) / (new / divisor + 2 * l2 * scale)
    return xp.where(abs(linear) > l1 * scale, moved, 0), accum, linear


def ftrl(
    var: Array,
    accum: Array,
    linear: Array,
    /,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    lr_power: Array,
    *,
    multiply_linear_by_lr: bool,
) -> Updated:
    inputs = var, accum, linear, grad, lr, l1, l2, xp.zeros_like(l2), lr_power
    return ftrl_v2(*inputs, multiply_linear_by_lr=multiply_linear_by_lr)


def rms_prop(
    var: Array,
    ms: Array,
    mom: Array,
    /,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> Updated:
    ms = _towards(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / xp.sqrt(ms + epsilon)
    return var - mom, ms, mom


def centered_rms_prop(
    var: Array,
    mg: Array,
    ms: Array,
    mom: Array,
    /,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> Updated:
    mg, ms = _towards(mg, grad, rho), _towards(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / xp.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


def adam(
    var: Array,
    m: Array,
    v: Array,
    /,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
    *,
    use_nesterov: bool,
) -> Updated:
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _towards(m, grad, beta1), _towards(v, grad * grad, beta2)
    direction = _towards(m, grad, beta1) if use_nesterov else m
    return var - direction * rate / (xp.sqrt(v) + epsilon), m, v


def amsgrad(
    var: Array,
    m: Array,
    v: Array,
    vhat: Array,
    /,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> Updated:
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _towards(m, grad, beta1), _towards(v, grad * grad, beta2)
    vhat = xp.maximum(vhat, v)
    return var - m * rate / (xp.sqrt(vhat) + epsilon), m, v, vhat


def adamax(
    var: Array,
    m: Array,
    v: Array,
    /,
    beta1_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> Updated:
    m, v = _towards(m, grad, beta1), xp.maximum(beta2 * v, abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


def add_sign(
    var: Array, m: Array, /, lr: Array, alpha: Array, sign_decay: Array, beta: Array, grad: Array
) -> Updated:
    m = m * beta + grad * (1 - beta)
    return var - lr * (alpha + sign_decay * xp.sign(grad) * xp.sign(m)) * grad, m


def power_sign(
    var: Array, m: Array, /, lr: Array, logbase: Array, sign_decay: Array, beta: Array, grad: Array
) -> Updated:
    m = m * beta + grad * (1 - beta)
    return var - lr * xp.exp(logbase * sign_decay * xp.sign(grad) * xp.sign(m)) * grad, m
