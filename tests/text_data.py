"""String tensors and serialised Examples for tests, built without jtf."""

import struct

import numpy as np

from tests.harness import strings


def random_texts(count, longest):
    random = np.random.default_rng(0)
    return strings([random.bytes(size) for size in random.integers(longest, size=count)])


AWKWARD = strings([b"", b"a\0", b"\0\0b", b"\xff\xfe", "é", "12345678", "123456789"])


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, *parts):
    content = b"".join(parts)
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def feature(values):
    """A Feature of the kind of its first value. Bytes are one already, and None has no kind."""
    if values is None or isinstance(values, bytes):
        return values or b""
    if isinstance(values[0], int):
        return _field(3, _field(1, *(_varint(value % 2**64) for value in values)))
    if isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(1, *(_field(1, value) for value in strings(values)))


def _entries(number, values):
    pairs = (_field(1, _field(1, key.encode()), _field(2, data)) for key, data in values.items())
    return _field(number, *pairs)


def example(**features):
    return _entries(1, {key: feature(values) for key, values in features.items()})


def feature_lists(**lists):
    """The second half of a SequenceExample, whose first half is an Example."""
    steps = {key: [_field(1, feature(step)) for step in listed] for key, listed in lists.items()}
    return _entries(2, {key: b"".join(parts) for key, parts in steps.items()})


def failure(function, *args, **kwargs):
    """The name of the error that a call raises, or None."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    return None
