import pytest

import jtf
from tests.harness import Case, i64, op_tests, program

TRUE = i64([[1, 4], [4, 0], [7, 2]])
SIZES = {"true_classes": TRUE, "num_true": 2, "num_sampled": 6, "range_max": 9}

test_stateless = op_tests(
    {
        "all": Case(
            "AllCandidateSampler", true_classes=TRUE, num_true=2, num_sampled=8, unique=True
        ),
        "hits": Case(
            "ComputeAccidentalHits",
            true_classes=TRUE,
            sampled_candidates=i64([4, 2, 9, 4]),
            num_true=2,
        ),
        "range too small": Case(
            "UniformCandidateSampler", **(SIZES | {"num_sampled": 10}), unique=True
        ),
    }
)


@program
def test_seeded_streams(tf):
    ops, counts = tf.raw_ops, [9, 1, 4, 0, 2, 7, 3, 3, 5, 1, 6, 2, 8, 1, 1, 2]
    fixed = {"unigrams": counts, "distortion": 0.75, "num_reserved_ids": 2, "num_shards": 2}
    samplers = [
        (ops.UniformCandidateSampler, {}),
        (ops.LogUniformCandidateSampler, {}),
        (ops.LearnedUnigramCandidateSampler, {}),
        (ops.ThreadUnsafeUnigramCandidateSampler, {}),
        (ops.FixedUnigramCandidateSampler, fixed),
    ]
    return [
        sample(**SIZES, unique=unique, seed=11, seed2=12, **attrs)
        for sample, attrs in samplers
        for unique in (False, True, True)
    ]


@program
def test_counts_from_a_file(tf, tmp_path):
    path = tmp_path / "vocabulary.csv"
    path.write_text("".join(f"word{count},{count}\n" for count in range(1, 10)))
    return tf.raw_ops.FixedUnigramCandidateSampler(
        **SIZES, unique=False, vocab_file=str(path), seed=1
    )


def test_unique_samples_need_enough_possible_classes():
    with pytest.raises(jtf.errors.InvalidArgumentError, match="only 2 classes"):
        jtf.raw_ops.FixedUnigramCandidateSampler(**SIZES, unique=True, unigrams=[1, 1] + [0] * 7)
