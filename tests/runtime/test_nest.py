from collections import OrderedDict, defaultdict, namedtuple

from tests.runtime.behaviours import behaviours

Point = namedtuple("Point", "x y")


def sparse(tf):
    return tf.SparseTensor([[0, 1]], [2.0], [2, 2])


test_nest = behaviours(
    {
        "key order": lambda tf: tf.nest.flatten({"b": [1, (2,)], "a": OrderedDict(z=3, y=None)}),
        "leaves": lambda tf: [
            tf.nest.is_nested(x) for x in ("ab", {1}, [], {}, tf.ones([2]), range(2))
        ],
        "types are kept": lambda tf: repr(
            tf.nest.map_structure(abs, [Point(-1, 2), {"b": -3, "a": 4}, defaultdict(int, c=5)])
        ),
        "two structures": lambda tf: tf.nest.map_structure(max, {"a": [1, 5]}, {"a": [3, 2]}),
        "too few": lambda tf: tf.nest.pack_sequence_as([1, 2], [1]),
        "lengths differ": lambda tf: tf.nest.assert_same_structure([1], [1, 2]),
        "keys differ": lambda tf: tf.nest.assert_same_structure({"a": 1}, {"b": 1}),
        "types differ": lambda tf: tf.nest.assert_same_structure([1], (1,)),
        "types ignored": lambda tf: tf.nest.map_structure(max, [1], (2,), check_types=False),
        "composites": lambda tf: tf.nest.flatten([sparse(tf)], expand_composites=True),
        "composites mapped": lambda tf: tf.nest.map_structure(
            lambda t: t * 2, sparse(tf), expand_composites=True
        ),
    }
)

test_specs = behaviours(
    {
        "text": lambda tf: repr(tf.TensorSpec([None, 2], tf.int32, "x")),
        "compatible": lambda tf: [
            tf.TensorSpec([None]).is_compatible_with(x)
            for x in (tf.ones([2]), tf.ones([]), tf.TensorSpec(None))
        ],
        "subtype": lambda tf: [
            tf.TensorSpec([2]).is_subtype_of(tf.TensorSpec(s)) for s in ([None], [3], None)
        ],
        "supertype": lambda tf: (
            tf.TensorSpec([2, 3]).most_specific_common_supertype([tf.TensorSpec([2, 4])]).shape
        ),
        "of a value": lambda tf: repr(tf.type_spec_from_value([[1, 2]])),
    }
)
