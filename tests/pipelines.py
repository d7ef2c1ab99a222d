"""Ways to run a dataset of either library."""


def drained(dataset):
    return list(dataset.as_numpy_iterator())


def outcome(dataset, errors=1):
    """The elements, with the name of each error in its place, up to this many errors."""
    found, iterator = [], iter(dataset)
    while errors:
        try:
            found.append(next(iterator))
        except StopIteration:
            break
        except Exception as error:
            found.append(type(error).__name__)
            errors -= 1
    return found


def unoptimised(tf, dataset):
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    return dataset.with_options(options)
