"""MapDefun, from graphs whose functions have attribute placeholders, and from traced ones."""

import numpy as np
import pytest
from google.protobuf import text_format

import jtf as tf
from jtf.compile.cluster import Cluster
from jtf.compile.program import program_for
from jtf.errors import InvalidArgumentError
from tests.harness import assert_same, f64, i32, i64, plain

T = 'attr { key: "T" value { placeholder: "T" } }'
LIBRARY = f"""
library {{
  function {{
    signature {{ name: "XTimesTwo" input_arg {{ name: "x" type_attr: "T" }}
      output_arg {{ name: "y" type_attr: "T" }} attr {{ name: "T" type: "type" }} }}
    node_def {{ name: "two" op: "Const" attr {{ key: "dtype" value {{ type: DT_INT64 }} }}
      attr {{ key: "value" value {{ tensor {{ dtype: DT_INT64 int64_val: 2 }} }} }} }}
    node_def {{ name: "scale" op: "Cast" input: "two:output:0"
      attr {{ key: "SrcT" value {{ type: DT_INT64 }} }}
      attr {{ key: "DstT" value {{ placeholder: "T" }} }} }}
    node_def {{ name: "y" op: "Mul" input: "x" input: "scale:y:0" {T} }}
    ret {{ key: "y" value: "y:z:0" }}
  }}
  function {{
    signature {{ name: "XTimesFour" input_arg {{ name: "x" type_attr: "T" }}
      output_arg {{ name: "y" type_attr: "T" }} attr {{ name: "T" type: "type" }} }}
    node_def {{ name: "x2" op: "XTimesTwo" input: "x" {T} }}
    node_def {{ name: "y" op: "XTimesTwo" input: "x2:y:0" {T} }}
    ret {{ key: "y" value: "y:y:0" }}
  }}
  function {{
    signature {{ name: "XAddY" input_arg {{ name: "x" type_attr: "T" }}
      input_arg {{ name: "y" type_attr: "T" }}
      output_arg {{ name: "z" type_attr: "T" }} attr {{ name: "T" type: "type" }} }}
    node_def {{ name: "z" op: "Add" input: "x" input: "y" {T} }}
    ret {{ key: "z" value: "z:z:0" }}
  }}
}}"""
X, C = i64([[0, 1], [2, 3], [4, 5]]), i64([10, 100])


def graph(folder, f, args, captured=(), dtype="DT_INT64", shape=(2,)):
    names = [f"in{i}" for i in range(len(args) + len(captured))]
    int64 = "type: DT_INT64 "
    text = "".join(
        f'node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" value {{ {int64} }} }} }}'
        for name in names
    )
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    text += f"""node {{ name: "map" op: "MapDefun" input: {names}
      attr {{ key: "Targuments" value {{ list {{ {int64 * len(args)} }} }} }}
      attr {{ key: "Tcaptured" value {{ list {{ {int64 * len(captured)} }} }} }}
      attr {{ key: "output_types" value {{ list {{ type: {dtype} }} }} }}
      attr {{ key: "output_shapes" value {{ list {{ shape {{ {dims} }} }} }} }}
      attr {{ key: "max_intra_op_parallelism" value {{ i: 2 }} }}
      attr {{ key: "f" value {{ func {{ name: "{f}" attr {{ key: "T" value {{ {int64} }} }} }} }} }}
    }} versions {{ producer: 1000 }} {LIBRARY}"""
    path = folder / "graph.pb"
    path.write_bytes(text_format.Parse(text, tf.proto.GraphDef()).SerializeToString())
    model = tf.load(path, inputs=names, outputs=["map:0"])
    program = program_for(model.default_signature.function)
    assert isinstance(program, Cluster)
    return lambda: model(*args, *captured)["map:0"].numpy()


RESULTS = {
    "D1": (("XTimesTwo", [X]), [[0, 2], [4, 6], [8, 10]]),
    "D2": (("XAddY", [X, X * 10]), [[0, 11], [22, 33], [44, 55]]),
    "D3": (("XAddY", [X], [C]), [[10, 101], [12, 103], [14, 105]]),
    "D14 no rows": (("XTimesTwo", [X[:0]]), X[:0]),
    "nested placeholders": (("XTimesFour", [X * 2**40]), X * 2**42),
    "surplus input": (("XTimesTwo", [X], [C]), X * 2),
}
ERRORS = {
    "D4": (("XAddY", [X], [C], "DT_FLOAT"), "float32"),
    "D5": (("XAddY", [X], [C], "DT_INT64", (2, 2)), "shape"),
    "D6": (("XAddY", [X, X[:2]], [C]), "numbers of rows"),
    "D14 scalar": (("XTimesTwo", [i64(1)]), "rank"),
    "too few inputs": (("XAddY", [X]), "takes"),
}


@pytest.mark.parametrize(("setup", "want"), RESULTS.values(), ids=RESULTS)
def test_graph_results(tmp_path, setup, want):
    assert_same(graph(tmp_path, *setup)(), i64(want))


@pytest.mark.parametrize(("setup", "message"), ERRORS.values(), ids=ERRORS)
def test_graph_fails_only_when_run(tmp_path, setup, message):
    run = graph(tmp_path, *setup)
    with pytest.raises(InvalidArgumentError, match=message):
        run()


def mapper(function, types, shapes, dtype=tf.int32, captured=()):
    specs = [tf.TensorSpec(None, dtype), *(tf.TensorSpec(None, dtype) for _ in captured)]
    f = tf.function(function).get_concrete_function(*specs)

    @tf.function(input_signature=specs[:1])
    def run(x):
        return tf.raw_ops.MapDefun(
            arguments=[x], captured_inputs=captured, output_types=types, output_shapes=shapes, f=f
        )

    return lambda x: plain(run(x))


PAIRS = i32([[1, 2], [3, 4], [5, 6]])


def test_d7_rows_lose_their_first_dimension():
    assert_same(mapper(lambda x: x[0], [tf.int32], [[]])(PAIRS), [i32([1, 3, 5])])


def test_d8_several_results():
    run = mapper(lambda x: (x, tf.cast(2 * x + 3, tf.float64)), [tf.int32, tf.float64], [[2], [2]])
    assert_same(run(PAIRS), [PAIRS, f64([[5, 7], [9, 11], [13, 15]])])


def test_d9_each_run_settles_its_own_shapes():
    run = mapper(lambda x: 2 * x + 3, [tf.int32], [None])
    assert_same([run(i32([0])), run(i32([[0], [1]]))], [[i32([3])], [i32([[3], [5]])]])


def test_d10_captured_inputs_are_whole():
    run = mapper(lambda x, c: x + c, [tf.int32], [[]], captured=[i32(2)])
    assert_same(run(i32([1, 2, 3, 4])), [i32([3, 4, 5, 6])])


def test_d11_shapes_may_depend_on_values_but_must_agree():
    run = mapper(lambda x: tf.raw_ops.Range(start=0, limit=x, delta=1), [tf.int32], [[None]])
    assert_same(run(i32([2, 2])), [i32([[0, 1], [0, 1]])])
    with pytest.raises(InvalidArgumentError, match="different shapes"):
        run(i32([1, 2]))


def test_d12_an_assertion_in_one_row_fails_the_op():
    def checked(x):
        tf.debugging.Assert(x == 0, ["x is", x])
        return x

    with pytest.raises(InvalidArgumentError, match=r"\[x is\] \[37\]"):
        mapper(checked, [tf.int32], [[]])(i32([0, 0, 0, 37, 0]))


def test_d13_the_error_is_the_rows_own():
    run = mapper(lambda x: tf.gather(x, 10), [tf.int64], [[]], tf.int64)
    with pytest.raises(InvalidArgumentError, match=r"10 is not in \[0, 5\)"):
        run(np.tile(i64([1, 2, 3, 4, 5]), (100, 1)))


def test_stateful_rows_run_once_each():
    calls = tf.Variable(0)

    def counted(x):
        calls.assign_add(1)
        return tf.random.uniform([])

    (drawn,) = mapper(counted, [tf.float32], [[]])(i32([1, 1, 1]))
    assert calls.numpy() == len(set(drawn)) == 3
