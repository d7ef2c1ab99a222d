import jtf
from tests.harness import normal, program
from tests.runtime.behaviours import outcome


@program
def test_if(tf):
    @tf.function
    def f(x):
        if x == -5:
            return "special", x
        label = "zero"
        if x > 0 and not x > 10:
            label, y = "small", x * 2
        elif x < 0 or x > 10:
            label, y = "other", -x
        else:
            y = x
        return label, y if y > 1 else 0

    return [f(tf.constant(x)) for x in (-5, -2, 0, 3, 11)]


@program
def test_and_does_not_evaluate_its_right_side(tf):
    @tf.function
    def f(x, i):
        return i < len(x) and x[i] > 0

    return [f(tf.ones([2]), tf.constant(i)) for i in (1, 5)]


@program
def test_break_and_continue(tf):
    @tf.function
    def f(values, limit):
        total = 0
        for value in values:
            if value % 2 == 0:
                continue
            total += value
            if total > limit:
                break
        return total

    return [f(tf.constant(v), tf.constant(5)) for v in ([1, 2, 3], [5, 3, 7], [1, 101, 3])]


@program
def test_ranges(tf):
    @tf.function
    def f(a, b):
        up, down, n = 0, 0, 0
        for i in range(a, b):
            up = up * 10 + i
        for i in tf.range(b + 9, a, -4):
            down = down * 10 + i
        for _ in range(b):
            n += 1
        return up, down, n

    return [f(tf.constant(a), tf.constant(b)) for a, b in ((1, 4), (3, -1))]


@program
def test_state_in_attributes_and_dicts(tf):
    class Box:
        value = 0

    @tf.function
    def f(n):
        box, totals = Box(), {"a": tf.constant(1.0)}
        while box.value < n:
            box.value += 2
            totals["a"] *= 1.5
        return box.value, totals

    return f(tf.constant(5))


@program
def test_python_values_are_not_staged(tf):
    @tf.function
    def f(x):
        parts, n = [], 0
        while n < 3:
            n += 1
            if n != 2:
                parts.append(x * n)
        for index, part in enumerate(parts):
            x += part * index
        return x, [p + 1 for p in parts]

    return f(tf.constant(1))


@program
def test_builtins(tf):
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.string)])
    def f(x, text):
        return len(x), int(x[0]), float(text), abs(x)

    return f(normal(3), "2.5")


@program
def test_loop_options_and_late_variables(tf):
    @tf.function
    def f(x):
        for _ in tf.range(10):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(x, tf.TensorShape([None]))], maximum_iterations=3
            )
            x = tf.concat([x, x[-1:] * 2], 0)
            last = x[-1]
        return x, last

    return f(tf.ones([1]))


@program
def test_called_functions_are_converted(tf):
    class Clip:
        def __call__(self, x):
            return self.limit() if x > self.limit() else x

        def limit(self):
            return 2

    @tf.autograph.experimental.do_not_convert
    def plain(x):
        return 1 if x > 0 else 0

    three = tf.constant(3)
    return tf.function(lambda x: Clip()(x))(three), outcome(
        lambda: tf.function(lambda x: plain(x))(three)
    )


@program
def test_errors(tf):
    def one_branch(x):
        if x > 0:
            y = x
        return y

    def one_return(x):  # noqa: RET503
        if x > 0:
            return x

    def python_loop(x):
        for i in range(3):
            if x > i:
                break
        return x

    def dtype_changes(x):
        for _ in tf.range(2):
            x = tf.cast(x, tf.float32)
        return x

    functions = one_branch, one_return, python_loop, dtype_changes
    return [outcome(lambda f=f: tf.function(f)(tf.constant(1))) for f in functions]


def test_return_from_inside_a_loop():
    @jtf.function
    def first_above(values, limit):
        for value in values:
            if value > limit:
                return value
        return -1

    assert [int(first_above(jtf.range(5), jtf.constant(n))) for n in (2, 9)] == [3, -1]
