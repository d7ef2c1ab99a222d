import numpy as np

import jtf
from tests.harness import Case, assert_same, i32, i64, normal, op_tests

LOGITS, LENGTHS = normal(7, 3, 4) * 2, i32([7, 5, 3])


def loss(rows, op="CTCLoss", inputs=LOGITS, lengths=LENGTHS, **attrs):
    indices = [(row, column) for row, labels in enumerate(rows) for column in range(len(labels))]
    labels = {"labels_indices": i64(indices), "labels_values": i32(np.concatenate(rows))}
    return Case(op, inputs=inputs, **labels, sequence_length=lengths, **attrs)


REPEATS = [[0, 0, 1, 2], [2, 1, 1], [1]]

test_loss = op_tests(
    {
        "repeats": loss(REPEATS).with_gradient(),
        "collapsed": loss(REPEATS, preprocess_collapse_repeated=True),
        "not merged": loss(REPEATS, ctc_merge_repeated=False),
        "null labels and no path": loss([[3], [1, 3, 3], [1, 1, 1]]),
        "ignored": loss(
            [[0], [1], [0, 1, 2, 0]], lengths=i32([0, 5, 3]), ignore_longer_outputs_than_inputs=True
        ),
        "wide batch": loss(
            REPEATS * 14, inputs=normal(7, 42, 4), lengths=np.tile(LENGTHS, 14)
        ).with_gradient(),
        "too long": loss([[0], [1], [0, 1, 2, 0]]),
        "label after a null": loss([[0], [3, 1], [0]]),
        "row without labels": loss([[0, 1], [], [0]]),
    }
)


def test_second_version_has_the_blank_first():
    renumbered = [[label + 1 for label in row] for row in REPEATS]
    got = loss(renumbered, "CTCLossV2", np.roll(LOGITS, 1, axis=2)).eager(jtf)
    losses, slopes = loss(REPEATS).eager(jtf)
    assert_same(got, [losses, np.roll(slopes, 1, axis=2)])


TIED = np.random.RandomState(0).randint(5, size=(8, 900, 20)).astype(np.float32)


def decode(kind, inputs=LOGITS, lengths=LENGTHS, **attrs):
    return Case(f"CTC{kind}Decoder", inputs=inputs, sequence_length=lengths, **attrs)


test_decoders = op_tests(
    {
        "greedy": decode("Greedy"),
        "greedy merged": decode(
            "Greedy", lengths=i32([7, 0, 7]), merge_repeated=True, blank_index=1
        ),
        "greedy over many tied steps": decode("Greedy", TIED, np.arange(900, dtype=np.int32) % 9),
        "length too large": decode("Greedy", lengths=i32([8, 1, 1])),
        "beam": decode("BeamSearch", beam_width=20, top_paths=3),
        "narrow beam": decode(
            "BeamSearch",
            normal(40, 16, 6),
            np.full(16, 40, np.int32),
            beam_width=4,
            top_paths=4,
            merge_repeated=False,
        ),
        "too few paths": decode("BeamSearch", lengths=i32([7, 0, 1]), beam_width=4, top_paths=2),
    }
)
