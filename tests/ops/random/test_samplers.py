import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests

SEED = i64([7, -3])
SEEDS = {"seed": 11, "seed2": -5}
# The counter's low half is about to carry.
KEY = {"key": np.uint64([2**63 + 5]), "counter": np.uint64([2**64 - 2, 9]), "alg": i32(1)}
CLASSES = {"true_classes": i64([[0, 3], [5, 3]]), "num_true": 2, "num_sampled": 5, **SEEDS}

UNIFORM_AND_NORMAL = {
    **{
        f"{op} {dtype}": Case(op, shape=i32([3, 7]), dtype=dtype, **KEY)
        for op, dtypes in {
            "StatelessRandomUniformV2": ("bfloat16", "float16", "float64"),
            "StatelessRandomNormalV2": ("float16", "float64"),
            "StatelessTruncatedNormalV2": ("float64",),
        }.items()
        for dtype in dtypes
    },
    **{
        op: Case(op, shape=i64([5]), seed=SEED)
        for op in (
            "StatelessRandomUniform",
            "StatelessRandomNormal",
            "StatelessTruncatedNormal",
            "StatelessRandomUniformFullInt",
        )
    },
    **{
        op: Case(op, shape=i32([2, 3]), dtype="float32", **SEEDS)
        for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
    },
    "many": Case(
        "StatelessRandomUniformIntV2", shape=i32([40001]), minval=i32(0), maxval=i32(2), **KEY
    ),
    "many truncated": Case("StatelessTruncatedNormalV2", shape=i32([301]), **KEY),
    "none": Case("StatelessTruncatedNormalV2", shape=i32([0, 2]), **KEY),
    "words": Case("StatelessRandomUniformFullIntV2", shape=i32([5]), dtype="int32", **KEY),
    "whole range": Case(
        "StatelessRandomUniformInt",
        shape=i32([5]),
        seed=i32([-1, 2]),
        minval=i64(-(2**63)),
        maxval=i64(2**63 - 1),
    ),
    "integers": Case("RandomUniformInt", shape=i32([9]), minval=i32(-3), maxval=i32(4), **SEEDS),
    "empty range": Case("RandomUniformInt", shape=i32([1]), minval=i32(3), maxval=i32(3), **SEEDS),
    "short seed": Case("StatelessRandomUniform", shape=i32([1]), seed=i32([1])),
    "threefry": Case("StatelessRandomUniformV2", shape=i32([1]), **KEY | {"alg": i32(2)}),
    "unknown algorithm": Case("StatelessRandomUniformV2", shape=i32([1]), **KEY | {"alg": i32(7)}),
    "key": Case("StatelessRandomGetKeyCounter", seed=i32([-1, 2])),
    "key and algorithm": Case("StatelessRandomGetKeyCounterAlg", seed=SEED),
    "algorithm": Case("StatelessRandomGetAlg"),
}
test_uniform_and_normal = op_tests(UNIFORM_AND_NORMAL)

ALPHA = f32([0.3, 1, 1.01, 40])
RATES = f32([0, 0.5, 9.9, 10, 3000])
BOUNDED = {
    "means": f32([0, 1, 0, 0]),
    "minvals": f32([-2, 1.1, 3, -np.inf]),
    "maxvals": f32([2, 1.4, 9, -1]),
}

REJECTION_SAMPLERS = {
    "gamma": Case("RandomGamma", shape=i32([60]), alpha=ALPHA, **SEEDS),
    "seeded gamma": Case(
        "StatelessRandomGammaV2", shape=i32([3, 4]), seed=SEED, alpha=ALPHA
    ).with_gradient(),
    "keyed gamma": Case("StatelessRandomGammaV3", shape=i32([9]), alpha=np.array(0.1), **KEY),
    "gamma misfit": Case("StatelessRandomGammaV2", shape=i32([4, 3]), seed=SEED, alpha=ALPHA),
    "poisson": Case("RandomPoissonV2", shape=i32([50]), rate=RATES, **SEEDS),
    "endless poisson": Case(
        "StatelessRandomPoisson",
        shape=i32([2, 2]),
        seed=SEED,
        lam=f32([np.inf, 4]),
        dtype="float32",
    ),
    "binomial": Case(
        "StatelessRandomBinomial",
        shape=i32([30, 3, 5]),
        seed=SEED,
        counts=f32([[0], [12], [500]]),
        probs=f32([0, 0.01, 0.4, 0.9, 1]),
    ),
    "bounded": Case(
        "ParameterizedTruncatedNormal", shape=i32([4, 5]), stdevs=f32(1), **BOUNDED, **SEEDS
    ),
    "bounded alike": Case(
        "ParameterizedTruncatedNormal",
        shape=i32([130]),
        means=f32(1),
        stdevs=f32(2),
        minvals=f32(0),
        maxvals=f32(5),
        seed=3,
    ),
    "seeded bounded": Case(
        "StatelessParameterizedTruncatedNormal",
        shape=i32([5, 4]),
        seed=SEED,
        stddevs=f32(1),
        **BOUNDED,
    ).with_gradient(),
    "no deviation": Case(
        "StatelessParameterizedTruncatedNormal",
        shape=i32([4]),
        seed=SEED,
        stddevs=f32(0),
        **BOUNDED,
    ),
}
test_rejection_samplers = op_tests(REJECTION_SAMPLERS)

CHOICES = {
    "classes": Case("Multinomial", logits=normal(3, 7), num_samples=i32(5), **SEEDS),
    "masked classes": Case(
        "StatelessMultinomial",
        logits=f32([[0, -np.inf, 1, np.nan], [-np.inf] * 4]),
        num_samples=i32(9),
        seed=SEED,
        output_dtype="int32",
    ),
    "many classes": Case(
        "StatelessMultinomial", logits=normal(1, 5000), num_samples=i32(20), seed=SEED
    ),
    "shuffle": Case("RandomShuffle", value=i32(np.arange(1000)), **SEEDS),
    "shuffle rows": Case("StatelessShuffle", value=normal(6, 2), **KEY),
    "shuffle strings": Case("StatelessShuffle", value=np.array([b"a", b"b", b"c"], object), **KEY),
    "index shuffle": Case(
        "RandomIndexShuffle",
        index=i64([0, 5, 2**40]),
        seed=i32([1, -2, 3]),
        max_index=i64([999, 2**17, 2**41 + 1]),
        rounds=14,
    ),
    "index too large": Case(
        "RandomIndexShuffle", index=i32(5), seed=i32([1, 2, 3]), max_index=i32(4)
    ),
}
test_choices = op_tests(CHOICES)

CANDIDATES = {
    **{
        f"{kind} {unique}": Case(f"{kind}CandidateSampler", unique=unique, range_max=7, **CLASSES)
        for kind in ("Uniform", "LogUniform", "LearnedUnigram", "ThreadUnsafeUnigram")
        for unique in (False, True)
    },
    "fixed": Case(
        "FixedUnigramCandidateSampler",
        unique=True,
        range_max=7,
        unigrams=[5, 1, 9, 2, 2, 30],
        num_reserved_ids=1,
        distortion=0.75,
        **CLASSES,
    ),
    "all": Case("AllCandidateSampler", unique=True, **CLASSES | {"num_sampled": 6}),
    "class out of range": Case("UniformCandidateSampler", unique=False, range_max=5, **CLASSES),
    "hits": Case(
        "ComputeAccidentalHits",
        true_classes=i64([[0, 3], [5, 3]]),
        sampled_candidates=i64([3, 1, 5, 3]),
        num_true=2,
    ),
}
test_candidates = op_tests(CANDIDATES)
