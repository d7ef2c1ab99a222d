import pytest

import jtf
from tests.harness import program
from tests.text_data import failure

STRING_TO_INT = {"key_dtype": "string", "value_dtype": "int32"}


@program
def test_a_static_table_is_filled_once(tf):
    ops = tf.raw_ops
    handle = {"table_handle": ops.AnonymousHashTable(**STRING_TO_INT)}
    find = {"keys": ["x", "a", "y"], "default_value": [7, 8, 9], **handle}
    return [
        failure(ops.LookupTableFindV2, **find),
        failure(ops.LookupTableExportV2, Tkeys="string", Tvalues="int32", **handle),
        ops.LookupTableSizeV2(**handle),
        failure(ops.InitializeTableV2, keys=["a"], values=[1.0], **handle),
        failure(ops.InitializeTableV2, keys=["a"], values=[1], **handle),
        failure(ops.InitializeTableV2, keys=["a"], values=[2], **handle),
        failure(ops.InitializeTableV2, keys=["a", "b"], values=[1, 2], **handle),
        failure(ops.LookupTableInsertV2, keys=["b"], values=[2], **handle),
        ops.LookupTableFindV2(**find),
    ]


@program
def test_names_share_a_table(tf):
    def table(**attrs):
        return tf.raw_ops.MutableHashTableV2(**STRING_TO_INT | {"shared_name": "shared"} | attrs)

    tf.raw_ops.LookupTableInsertV2(table_handle=table(), keys=["a"], values=[1])
    handles = table(), table(container="other"), table(shared_name="another")
    sizes = [tf.raw_ops.LookupTableSizeV2(table_handle=handle) for handle in handles]
    return sizes, failure(table, value_dtype="int64")


@program
def test_anonymous_tables_are_new_each_time(tf):
    ops, sizes = tf.raw_ops, []
    for make, values in [
        (lambda: ops.AnonymousMutableHashTable(**STRING_TO_INT), [1]),
        (lambda: ops.AnonymousMutableHashTableOfTensors(value_shape=[1], **STRING_TO_INT), [[1]]),
        (
            lambda: ops.AnonymousMutableDenseHashTable(
                empty_key="", deleted_key="$", value_dtype="int32"
            ),
            [1],
        ),
    ]:
        used = make()
        ops.LookupTableInsertV2(table_handle=used, keys=["a"], values=values)
        sizes += [ops.LookupTableSizeV2(table_handle=handle) for handle in (used, make())]
    return sizes


# TensorFlow runs reference ops only in a session, so these answers are worked by hand.
@pytest.mark.parametrize(
    ("op", "arguments", "value", "default"),
    [
        ("MutableHashTable", STRING_TO_INT, 1, 0),
        ("MutableHashTableOfTensors", STRING_TO_INT | {"value_shape": [2]}, [1, 2], [0, 0]),
        ("MutableDenseHashTable", {"empty_key": "", "value_dtype": "int32"}, 1, 0),
    ],
)
def test_reference_tables(op, arguments, value, default):
    ops = jtf.raw_ops
    table, copy = (getattr(ops, op)(**arguments) for _ in range(2))
    ops.LookupTableInsert(table, ["a"], [value])
    ops.LookupTableImport(copy, *ops.LookupTableExport(table, "string", "int32"))
    assert ops.LookupTableSize(copy).numpy() == 1
    assert ops.LookupTableFind(copy, ["b", "a"], default).numpy().tolist() == [default, value]


def test_reference_tables_are_initialized(tmp_path):
    ops = jtf.raw_ops
    (tmp_path / "words").write_text("a\t4\n")
    listed, read = (ops.HashTable(**STRING_TO_INT) for _ in range(2))
    ops.InitializeTable(listed, ["a"], [3])
    ops.InitializeTableFromTextFile(read, str(tmp_path / "words"), key_index=0, value_index=1)
    assert [ops.LookupTableFind(table, "a", 0).numpy() for table in (listed, read)] == [3, 4]
