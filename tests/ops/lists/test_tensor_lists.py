"""The TensorList ops, eagerly and compiled."""

import pytest

import jtf
from tests.harness import f32, i32, i64, program, verify

ROWS, AT = f32([[1, 2], [3, 4], [5, 6]]), i32([2, 0, 3])
FLOATS = {"element_dtype": "float32"}
ANY = {"element_shape": -1, **FLOATS}


def listed(ops, rows):
    return ops.TensorListFromTensor(tensor=rows, element_shape=[-1])


def stacked(ops, items, **more):
    return ops.TensorListStack(input_handle=items, **{**ANY, **more})


def reserved(ops, shape, count=3):
    return ops.TensorListReserve(element_shape=shape, num_elements=count, **FLOATS)


def pushed(ops, rows, limit=-1):
    items = ops.EmptyTensorList(max_num_elements=limit, **ANY)
    for index in range(rows.shape[0]):
        items = ops.TensorListPushBack(input_handle=items, tensor=rows[index] * index)
    return items


def popped(ops, items):
    rest, item = ops.TensorListPopBack(input_handle=items, **ANY)
    return stacked(ops, rest), item


def with_item(ops, items, index, item, **more):
    return ops.TensorListSetItem(input_handle=items, index=index, item=item, **more)


def parts(ops, rows, lengths):
    return ops.TensorListSplit(tensor=rows, element_shape=[-1, 2], lengths=i64(lengths))


def scattered(ops, rows, at, count):
    return ops.TensorListScatterV2(tensor=rows, indices=at, element_shape=-1, num_elements=count)


def pushed_in_a_batch(ops, rows, at):
    lists = ops.Pack(values=[listed(ops, rows), listed(ops, rows[:1])])
    lists = ops.TensorListPushBackBatch(input_handles=lists, tensor=-rows[1:])
    lists = ops.TensorListConcatLists(input_a=lists, input_b=lists, **FLOATS)
    return [stacked(ops, items) for items in ops.Unpack(value=lists, num=2)]


# Each takes `raw_ops`, ROWS and AT.
DIFFERENTIABLE = {
    "push": lambda o, x, at: stacked(o, pushed(o, x)),
    "pop": lambda o, x, at: popped(o, listed(o, x)),
    "get": lambda o, x, at: o.TensorListGetItem(input_handle=listed(o, x), index=at[0], **ANY),
    "set": lambda o, x, at: stacked(o, with_item(o, listed(o, x), at[1], x[2] * 3)),
    "set among unset": lambda o, x, at: stacked(o, with_item(o, reserved(o, -1), at[0], x[0])),
    "gather": lambda o, x, at: o.TensorListGather(input_handle=listed(o, x), indices=at[:2], **ANY),
    "scatter": lambda o, x, at: stacked(
        o, o.TensorListScatter(tensor=x, indices=at, element_shape=-1)
    ),
    "scatter with a size": lambda o, x, at: stacked(o, scattered(o, x, at, 5)),
    "scatter into": lambda o, x, at: stacked(
        o,
        o.TensorListScatterIntoExistingList(
            input_handle=listed(o, x), tensor=-x[:2], indices=at[:2]
        ),
    ),
    "shrink": lambda o, x, at: stacked(
        o, o.TensorListResize(input_handle=listed(o, x), size=at[0])
    ),
    "grow": lambda o, x, at: stacked(o, o.TensorListResize(input_handle=listed(o, x), size=5)),
    "split and concat": lambda o, x, at: o.TensorListConcat(
        input_handle=parts(o, x, [1, 0, 2]), **FLOATS
    )[0],
}
USES = DIFFERENTIABLE | {
    "length": lambda o, x, at: o.TensorListLength(input_handle=pushed(o, x)),
    "element shapes": lambda o, x, at: [
        o.TensorListElementShape(input_handle=reserved(o, shape), shape_type="int64")
        for shape in (-1, [2, -1])
    ],
    "set past the end, growing": lambda o, x, at: stacked(
        o, with_item(o, listed(o, x), at[2] + 1, x[0], resize_if_index_out_of_bounds=True)
    ),
    "concat of unset items": lambda o, x, at: o.TensorListConcatV2(
        input_handle=reserved(o, -1), element_shape=[-1, 2], leading_dims=i64([1, 0, 2]), **FLOATS
    ),
    "stack of nothing": lambda o, x, at: stacked(o, reserved(o, [2], 0)),
    "gather of nothing": lambda o, x, at: o.TensorListGather(
        input_handle=listed(o, x), indices=at[:0], element_shape=[2], **FLOATS
    ),
    "add": lambda o, x, at: stacked(
        o, o.AddN(inputs=[listed(o, x), with_item(o, reserved(o, -1), 1, x[0])])
    ),
    "zeros": lambda o, x, at: stacked(o, o.ZerosLike(x=listed(o, x))),
    "batch of lists": pushed_in_a_batch,
    "full": lambda o, x, at: stacked(o, pushed(o, x, limit=2)),
    "pop from nothing": lambda o, x, at: popped(o, reserved(o, [2], 0)),
    "get past the end": lambda o, x, at: o.TensorListGetItem(
        input_handle=listed(o, x), index=at[2], **ANY
    ),
    "set past the end": lambda o, x, at: stacked(o, with_item(o, listed(o, x), at[2], x[0])),
    "set a wrong shape": lambda o, x, at: stacked(o, with_item(o, reserved(o, [3]), at[0], x[0])),
    "stack a wrong count": lambda o, x, at: stacked(o, listed(o, x), num_elements=2),
    "stack a wrong dtype": lambda o, x, at: stacked(o, listed(o, x), element_dtype="int32"),
    "stack a wrong shape": lambda o, x, at: stacked(o, reserved(o, [2]), element_shape=[3]),
    "stack unset items": lambda o, x, at: stacked(o, reserved(o, [-1])),
    "stack different shapes": lambda o, x, at: stacked(o, parts(o, x, [1, 2])),
    "scatter past the size": lambda o, x, at: stacked(o, scattered(o, x, at, 3)),
    "scatter below zero": lambda o, x, at: stacked(o, scattered(o, x, at - 1, 5)),
    "split with wrong lengths": lambda o, x, at: stacked(o, parts(o, x, [1, 1])),
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", USES)
def test_use(name, compiled, recorded):
    def run(tf, compiled=False):
        def use(rows, at):
            return USES[name](tf.raw_ops, rows, at)

        call = tf.function(use, autograph=False) if compiled else use
        return call(tf.constant(ROWS), tf.constant(AT))

    verify(lambda: run(jtf, compiled), recorded(run, name), traced=compiled)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradient(name, recorded):
    def run(tf):
        rows = tf.constant(ROWS)
        with tf.GradientTape() as tape:
            tape.watch(rows)
            results = tf.nest.flatten(DIFFERENTIABLE[name](tf.raw_ops, rows, tf.constant(AT)))
            squares = [y * y for y in results]
        return tape.gradient(squares, rows)

    verify(lambda: run(jtf), recorded(run))


@program(traced=True)
def test_ragged_rows_as_variants_give_their_gradient(tf):
    splits = i64([0, 2, 2, 3])
    rows = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=[splits], rt_dense_values=ROWS, batched_input=True
    )
    return tf.raw_ops.RaggedTensorToVariantGradient(
        encoded_ragged_grad=rows, row_splits=splits, dense_values_shape=[3, 2], Tvalues="float32"
    )
