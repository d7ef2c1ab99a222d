import copy

from tests.harness import program
from tests.runtime.behaviours import behaviours, outcome


def rows(tf, values, indices):
    return tf.IndexedSlices(tf.constant(values), tf.constant(indices))


def vector(tf):
    return tf.Variable([1.0, 2, 3, 4], name="v")


def augmented(tf):
    v = vector(tf)
    v += 1
    return v


test_variable = behaviours(
    {
        "properties": lambda tf: [
            (v.name, v.shape, v.dtype, v.trainable)
            for v in (vector(tf), tf.Variable(1, trainable=False))
        ],
        "text": lambda tf: [repr(vector(tf)), str(tf.Variable(2))],
        "from a callable": lambda tf: tf.Variable(lambda: [1, 2], dtype=tf.float64),
        "strings": lambda tf: tf.Variable(["a"]).assign(["b"]),
        "chained": lambda tf: vector(tf).assign_add([1] * 4).assign_sub([0.5] * 4),
        "another shape": lambda tf: vector(tf).assign([1.0]),
        "adding another shape": lambda tf: vector(tf).assign_add([1.0]),
        "another dtype": lambda tf: vector(tf).assign(tf.range(4)),
        "open shape": lambda tf: tf.Variable(1.0, shape=tf.TensorShape(None)).assign([1.0, 2]),
        "no value": lambda tf: tf.Variable(),
        "slice assigned": lambda tf: vector(tf)[1::2].assign([8, 9]),
        "scatters": lambda tf: [
            getattr(vector(tf), f"scatter_{how}")(rows(tf, [3.0, 2], [0, 3]))
            for how in ("update", "add", "sub", "mul", "div", "min", "max")
        ],
        "nd scatters": lambda tf: [
            getattr(vector(tf), f"scatter_nd_{how}")([[0], [3]], [3.0, 2])
            for how in ("update", "add", "sub", "min", "max")
        ],
        "gathers": lambda tf: [vector(tf).sparse_read([3, 0]), vector(tf).gather_nd([[1]])],
        "operators": lambda tf: [
            vector(tf) * 2,
            1 - vector(tf),
            vector(tf) == 2,
            -vector(tf),
            *vector(tf),
        ],
        "augmented": augmented,
        "hash": lambda tf: hash(vector(tf)),
        "dense rows": lambda tf: tf.convert_to_tensor(
            tf.IndexedSlices(tf.ones([2]), tf.constant([1, 1]), tf.constant([3]))
        ),
    }
)


@program
def test_a_read_keeps_its_value(tf):
    v = vector(tf)
    before, copied = v.read_value(), copy.deepcopy(v)
    v.scatter_nd_add([[0]], [5.0])
    v.assign_add(tf.ones([4]))
    return before, copied, v


@program
def test_modules(tf):
    class DenseLayer2D(tf.Module):
        def __init__(self, name=None):
            super().__init__(name)
            with self.name_scope:
                self.w = tf.Variable(1.0, name="w")
                self.b = tf.Variable(0.0, name="b", trainable=False)

        @tf.Module.with_name_scope
        def build(self):
            self.late = tf.Variable(2.0, name="late")

    top = tf.Module("top")
    with top.name_scope:
        top.layers = [DenseLayer2D(), {"z": DenseLayer2D("z"), "a": DenseLayer2D("a")}]
        top.own = tf.Variable(3.0, name="own")
    top.again, top.layers[0].parent = top.layers[0], top
    top.again.build()
    groups = top.variables, top.trainable_variables, top.non_trainable_variables, top.submodules
    return [[x.name for x in group] for group in groups], outcome(lambda: tf.Module("a b"))


@program
def test_initializers(tf):
    initializers = [
        tf.zeros_initializer(),
        tf.ones_initializer(),
        tf.constant_initializer([1, 2, 3, 4]),
        tf.random_normal_initializer(seed=1),
        tf.random_uniform_initializer(0, 2, seed=2),
    ]
    return [(make([2, 2]), make([2, 2], tf.float64), make.get_config()) for make in initializers]


def modes(v):
    return [v.synchronization.name, v.aggregation.name, v.trainable, v.constraint is abs]


test_variable_modes = behaviours(
    {
        "by number": lambda tf: modes(tf.Variable(1.0, synchronization=3, aggregation=1)),
        "None": lambda tf: modes(tf.Variable(1.0, synchronization=None, aggregation=None)),
        "by name": lambda tf: tf.Variable(1.0, aggregation="sum"),
        "copied": lambda tf: modes(
            copy.deepcopy(tf.Variable(1.0, constraint=abs, synchronization=2, aggregation=2))
        ),
        "named by a scope": lambda tf: tf.Variable(1.0, name="a/").name,
    }
)
