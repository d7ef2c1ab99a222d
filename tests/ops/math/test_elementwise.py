import ml_dtypes
import numpy as np

from jtf.core import dtypes as dt
from tests.harness import (
    Case,
    boolean,
    c64,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    normal,
    op_tests,
    program,
    strings,
    u8,
    u64,
)

nan, inf = np.nan, np.inf
EDGES = f32([-inf, -100, -2.5, -1, -0.5, 0, 1e-39, 0.5, 1, 1.5, 100, inf, nan])
INSIDE = f32([0.1, 0.4, 0.9])
COMPLEX = c64([0.3 + 0.4j, -1.2 + 0.7j, 2 - 1j])
GRID = {"x": f32([[-2.5], [0], [1], [inf], [nan]]), "y": f32([-2, 0, 1, 0.5, inf])}
INTEGERS = {"x": i32([[7], [-7], [0], [-(2**31)]]), "y": i32([2, -2, 1, -1])}

ANALYTIC = """Neg Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sigmoid Sin Cos Tan Asin Acos
    Atan Sinh Cosh Tanh Asinh Acosh Atanh"""
STEPS = "Sign Floor Ceil Rint Round IsNan IsInf IsFinite"

test_unary = op_tests({name: Case(name, x=EDGES) for name in (ANALYTIC + " " + STEPS).split()})


@program
def test_analytic_gradients(tf):
    gradients = {}
    for name in ANALYTIC.split():
        for x in map(tf.constant, (INSIDE + (name == "Acosh"), COMPLEX)):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = getattr(tf.raw_ops, name)(x=x)
            gradients[f"{name} {x.dtype.name}"] = y, tape.gradient(y, x, x)
    return gradients


test_gradient_ops = op_tests(
    {
        f"{name}Grad": Case(f"{name}Grad", y=INSIDE, dy=normal(3)).with_gradient(in_jax=False)
        for name in ["Sigmoid", "Tanh", "Sqrt", "Rsqrt", "Reciprocal", "Inv"]
    }
)

test_arithmetic = op_tests(
    {
        name: Case(name, x=abs(normal(2, 1)), y=abs(normal(3))).with_gradient(in_jax=False)
        for name in ["Add", "AddV2", "Sub", "Mul", "RealDiv", "Div", "SquaredDifference", "Atan2"]
    }
    | {
        name: Case(name, x=f32([[0], [2]]), y=f32([0, 0.5, 3])).with_gradient()
        for name in ["DivNoNan", "MulNoNan", "Maximum", "Minimum"]
    }
    | {
        name: Case(name, x=f32([0, 0, 2]), y=f32([0, -1, 3])).with_gradient()
        for name in ["Xdivy", "Xlogy", "Xlog1py"]
    }
    | {
        "abs at zero": Case("Abs", x=f32([-2, 0, 3])).with_gradient(),
        "maximum keeps NaN": Case("Maximum", **GRID),
        "strings": Case("Add", x=strings("a\0"), y=strings("b\0")),
        "wraps": Case("Mul", x=u8([200]), y=u8([2])),
        "all 64 bits": Case("AddV2", x=u64([2**63]), y=u64(1)),
        "half": Case("AddV2", x=f16([2048, 1]), y=f16(1)),
        "bad shapes": Case("Sub", x=f32([1, 2]), y=f32([1, 2, 3])),
        "complex product": Case("Mul", x=COMPLEX, y=COMPLEX[::-1]).with_gradient(in_jax=False),
        "pow": Case("Pow", **GRID),
        "pow gradient": Case("Pow", x=f32([-2, 0, 3]), y=f32([2, 3, 0.3])).with_gradient(),
        "root": Case("Pow", x=EDGES, y=f32(0.5)),
        "integer pow": Case("Pow", x=i64([3, -2, 0]), y=i64([39, 3, 0])),
        "negative integer pow": Case("Pow", x=i32([2]), y=i32([-1])),
        "next after": Case("NextAfter", x1=f32([0, 1]), x2=f32([1, 0])).comparing(
            lambda y: y.view("i4")
        ),
        "add n": Case("AddN", inputs=[normal(2), normal(2), normal(2)]).with_gradient(in_jax=False),
        "add n never broadcasts": Case("AddN", inputs=[normal(2), normal(1)]),
        "clip": Case(
            "ClipByValue", t=f32([-3, -1, 0, 1, 3]), clip_value_min=f32(-1), clip_value_max=f32(1)
        ).with_gradient(),
    }
)

test_division = op_tests(
    {name: Case(name, **INTEGERS) for name in ["Div", "TruncateDiv", "FloorDiv"]}
    | {
        name: Case(name, x=i64([[7], [-7]]), y=i64([2, -2]))
        for name in ["FloorMod", "Mod", "TruncateMod"]
    }
    | {f"float {name}": Case(name, **GRID) for name in ["FloorDiv", "FloorMod", "TruncateMod"]}
    | {
        "zero divisor": Case("FloorDiv", x=i32([1, 2]), y=i32([1, 0])),
        "nothing to divide": Case("FloorMod", x=i32([]), y=i32(0)),
        "exact multiples": Case("FloorDiv", x=f32(np.arange(200) * 41), y=f32(41)),
        "remainder gradient": Case("FloorMod", x=f32([7.5, -7.5]), y=f32(2)).with_gradient(),
    }
)

test_logic = op_tests(
    {
        name: Case(name, **GRID)
        for name in ["Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"]
    }
    | {
        name: Case(name, x=i8([[-7], [100]]), y=i8([-1, 0, 3, 9]))
        for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"]
    }
    | {
        name: Case(name, x=boolean([[0], [1]]), y=boolean([0, 1]))
        for name in ["LogicalAnd", "LogicalOr"]
    }
    | {
        "not": Case("LogicalNot", x=boolean([0, 1])),
        "invert": Case("Invert", x=u8([0, 5])),
        "population": Case("PopulationCount", x=i64([-1, 5])),
        "equal strings": Case("Equal", x=strings(["a", "a\0"]), y=strings("a")),
        "incompatible": Case(
            "NotEqual", x=i32([1, 2]), y=i32([1, 2, 3]), incompatible_shape_error=False
        ),
        "approximate": Case("ApproximateEqual", x=f32([1, 1]), y=f32([1.05, 1.2]), tolerance=0.1),
        "truth of a scalar": Case("ToBool", input=f32(0)),
        "truth of a vector": Case("ToBool", input=f32([0])),
        "finite": Case("CheckNumerics", tensor=f32([1, 2]), message="x").with_gradient(
            in_jax=False
        ),
        "not finite": Case("CheckNumericsV2", tensor=f32([1, -inf, nan]), message="x"),
    }
)


def bits(y):
    return y.view(f"u{y.itemsize}")


test_casts = op_tests(
    {
        "truncates": Case("Cast", x=f32([-1.9, 2.9]), DstT=dt.int32),
        "wraps": Case("Cast", x=i64([2**40 + 300, -1]), DstT=dt.uint8),
        "to bool": Case("Cast", x=EDGES, DstT=dt.bool_),
        "complex to bool": Case("Cast", x=c64([1j, 1]), DstT=dt.bool_),
        "rounds": Case("Cast", x=f64([1.00391, 1 + 2**-8 + 2**-40]), DstT=dt.bfloat16).comparing(
            bits
        ),
        "drops bits": Case(
            "Cast", x=f32([1.00391, -1.999]), DstT=dt.bfloat16, Truncate=True
        ).comparing(bits),
        "gradient": Case(
            "Cast", x=normal(2, dtype=ml_dtypes.bfloat16), DstT=dt.float64
        ).with_gradient(),
        "no strings": Case("Cast", x=strings("1"), DstT=dt.float32),
        "complex": Case("Complex", real=f32([[1], [2]]), imag=f32([3, inf])).with_gradient(
            in_jax=False
        ),
        "magnitude": Case("ComplexAbs", x=c64([3 + 4j, 0])).with_gradient(),
    }
    | {
        name: Case(name, input=COMPLEX).with_gradient(in_jax=False)
        for name in ["Real", "Imag", "Angle", "Conj"]
    }
)


@program
def test_compiled_chains_overflow_as_single_ops_do(tf):
    def chains(x):
        return tf.math.log(tf.exp(x)), tf.exp(x) * tf.exp(-x), tf.sqrt(x * x), tf.math.log(x**x)

    return tf.function(chains)(tf.constant([1.0, 200.0, 1e30]))


@program
def test_constant_exponents_and_divisors(tf):
    def compute(x, n):
        return [x**p for p in (-2, -1, 0, 0.5, 1, 2, 3, 2.5)], n**3, n // 3, n % -3

    return tf.function(compute)(tf.constant(np.delete(EDGES, [0, 6])), tf.constant([-7, 0, 8]))
