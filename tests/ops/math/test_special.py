import numpy as np

from jtf.core import dtypes as dt
from tests.harness import Case, f32, f64, i32, op_tests, program

POSITIVE = f64([1e-6, 0.3, 1, 1.99, 2.01, 5.5, 7.99, 8.01, 30, 650])
BESSEL = [
    f"Bessel{kind}"
    for kind in ["I0", "I0e", "I1", "I1e", "J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1"]
]
INTEGRALS = ["Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"]
GAMMA = ["Erf", "Erfc", "Erfinv", "Ndtri", "Lgamma", "Digamma"]
SHAPES, POINTS = f64([[0], [0.5], [3], [40]]), f64([0, 0.2, 2.5, 45])

test_unary = op_tests(
    {name: Case(name, x=np.r_[POSITIVE, 0, -1, -9.5]) for name in BESSEL + INTEGRALS + GAMMA}
)


@program
def test_unary_gradients(tf):
    x, gradients = tf.constant(np.r_[0.05:0.95:13j]), {}
    for name in BESSEL + INTEGRALS + GAMMA:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = getattr(tf.raw_ops, name)(x=x)
        gradients[name] = tape.gradient(y, x)
    return gradients


test_binary = op_tests(
    {
        "igamma": Case("Igamma", a=SHAPES, x=POINTS),
        "igammac": Case("Igammac", a=SHAPES, x=POINTS),
        "igamma gradient": Case("Igamma", a=f32([0.5, 3]), x=f32([1, 2])).with_gradient(
            in_jax=False
        ),
        "by shape": Case("IgammaGradA", a=SHAPES, x=POINTS),
        "sample by shape": Case("RandomGammaGrad", alpha=SHAPES, sample=POINTS),
        "zeta": Case("Zeta", x=f32([1.5, 4]), q=f32([0.3, 2])).with_gradient(),
        "polygamma": Case("Polygamma", a=f32([0, 2]), x=f32([0.3, 2])).with_gradient(in_jax=False),
        "betainc": Case("Betainc", a=f32([0.5, 4]), b=f32(2), x=f32([0.3, 0.8])).with_gradient(
            in_jax=False
        ),
        "sobol": Case(
            "SobolSample", dim=i32(7), num_results=i32(5), skip=i32(100), dtype=dt.float64
        ),
    }
)
