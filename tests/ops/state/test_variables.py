"""The ops of resource variables, called by name. tests/compile has the reference variables."""

import pytest

from tests.harness import f32, i32, program

X = f32([1, -2, 3])


def _read(tf, handle, dtype="float32"):
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)


@program
def test_updates(tf):
    ops, variable = tf.raw_ops, tf.Variable(X, shape=[None])

    def update(x):
        ops.DisableCopyOnRead(resource=variable.handle)
        ops.AssignVariableOp(resource=variable.handle, value=x[:2])
        before = _read(tf, variable.handle)
        ops.AssignAddVariableOp(resource=variable.handle, value=x[1:] * 10)
        ops.AssignSubVariableOp(resource=variable.handle, value=before * before)
        return before, _read(tf, variable.handle), ops.VariableShape(input=variable.handle)

    return update(X), tf.function(update)(tf.constant(X * 2))


@program
def test_destroyed_variable(tf):
    handle = tf.raw_ops.VarHandleOp(dtype="float32", shape=[3], shared_name="destroyed")
    tf.raw_ops.AssignVariableOp(resource=handle, value=X)
    before = tf.raw_ops.VarIsInitializedOp(resource=handle)
    tf.raw_ops.DestroyResourceOp(resource=handle)
    return before, tf.raw_ops.VarIsInitializedOp(resource=handle)


@program
def test_misuse(tf):
    ops, variable = tf.raw_ops, tf.Variable(X)
    handle, unset = (
        variable.handle,
        ops.VarHandleOp(dtype="float32", shape=[3], shared_name="unset"),
    )
    errors = []
    for action in (
        lambda: _read(tf, handle, "int32"),
        lambda: _read(tf, unset),
        lambda: ops.AssignVariableOp(resource=handle, value=i32([1, 2, 3])),
        lambda: ops.AssignVariableOp(resource=handle, value=X[:2], validate_shape=True),
        lambda: ops.AssignAddVariableOp(resource=handle, value=X[:1]),
    ):
        with pytest.raises(tf.errors.OpError) as caught:
            action()
        errors.append(type(caught.value).__name__)
    return errors, variable
