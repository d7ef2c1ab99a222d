"""Sparse, ragged, image, random and other numeric ops, for `benchmarks.host_ops`."""

import math

import numpy as np

from benchmarks.host_ops import op_case

I32, I64, F32 = np.int32, np.int64, np.float32
WIDTH = 10


def floats(rng, *shape):
    return rng.random(shape, F32)


def ids(rng, n, limit, dtype=I32):
    return rng.integers(limit, size=n, dtype=dtype)


def sparse(rng, n, names="indices values shape", values=None):
    """n entries, in rows of up to 20 cells of which about half are filled. Some rows are empty."""
    rows = n // WIDTH + n // 100
    filled = np.sort(rng.permutation(rows)[: n // WIDTH])
    cells = np.sort(rng.permutation(2 * n)[:n])
    indices = np.stack([filled[cells // 20], cells % 20], axis=1)
    values = floats(rng, n) if values is None else values
    return dict(zip(names.split(), (indices, values, I64([rows, 20]))))


def sparse_pair(rng, n, names, lists=False):
    first, second = sparse(rng, n, names), sparse(rng, n, names)
    if lists:
        return {name: [first[name], second[name]] for name in first}
    return {f"{side}_{k}": v for side, x in (("a", first), ("b", second)) for k, v in x.items()}


def sparse_set(rng, n, prefix):
    names = f"{prefix}_indices {prefix}_values {prefix}_shape"
    return sparse(rng, n, names, ids(rng, n, 30, I64))


def splits(rng, n):
    return np.sort(np.r_[0, rng.integers(n, size=n // WIDTH - 1), n])


def picture(n):
    side = math.isqrt(n // 3)
    y, x = np.mgrid[:side, :side]
    noise = np.random.default_rng(0).integers(16, size=(side, side, 3))
    return (np.stack([x, y, x + y], axis=-1) // 2 + noise).astype(np.uint8)


def images(n):
    return picture(n)[None].astype(F32) / 255


def doubled(n):
    return {"images": images(n // 4), "size": I32([math.isqrt(n // 3)] * 2)}


def boxes(rng, *shape):
    corners = floats(rng, *shape, 2)
    return np.concatenate([corners, corners + floats(rng, *shape, 2) / 5], axis=-1)


def suppression(rng, n, **more):
    return {
        "boxes": boxes(rng, n // 4),
        "scores": floats(rng, n // 4),
        "max_output_size": I32(100),
        "iou_threshold": F32(0.5),
        "score_threshold": F32(0.1),
    } | more


def decoding(encode, decode, source=picture):
    def case(tf, n):
        contents = encode(tf, tf.constant(source(n)))
        return lambda: getattr(tf.raw_ops, decode)(contents=contents)

    return case


def sound(n):
    return np.sin(np.arange(n, dtype=F32) / 9)[:, None]


def logits(rng, n):
    return {"inputs": floats(rng, 50, n // 500, 10), "sequence_length": np.full(n // 500, 50, I32)}


def ctc_loss(rng, n):
    indices = np.argwhere(np.ones((n // 500, 10)))
    labels = {"labels_indices": indices, "labels_values": ids(rng, len(indices), 9)}
    return logits(rng, n) | labels


def segments(rng, n):
    return {
        "data": floats(rng, n // WIDTH, WIDTH),
        "segment_ids": np.sort(ids(rng, n // WIDTH, n // 40)),
    }


def sparse_segments(rng, n):
    return segments(rng, n) | {"indices": ids(rng, n // WIDTH, n // WIDTH)}


def seeded(n, **more):
    return {"shape": I32([n]), "seed": I32([1, 2])} | more


def crossed(rng, n):
    columns = [sparse(rng, n // 10, values=ids(rng, n // 10, 99, I64)) for _ in range(2)]
    lists = {name: [column[name] for column in columns] for name in columns[0]}
    lists["shapes"] = lists.pop("shape")
    fixed = {"hashed_output": True, "num_buckets": 1000, "hash_key": 5, "dense_inputs": []}
    return lists | fixed | {"out_type": "int64", "internal_type": "int64"}


def edit_distance(rng, n):
    return sparse_set(rng, n, "hypothesis") | sparse_set(rng, n, "truth") | {"normalize": False}


def shuffled(rng, entries):
    order = rng.permutation(len(entries["input_values"]))
    return entries | {"input_indices": entries["input_indices"][order]}


INPUT = "input_indices input_values input_shape"
SP = "sp_indices sp_values sp_shape"
FAMILIES = {
    "sparse": {
        "SparseToDense": lambda r, n: (
            sparse(r, n, "sparse_indices sparse_values output_shape") | {"default_value": F32(0)}
        ),
        "SparseReshape": lambda r, n: (
            {k: v for k, v in sparse(r, n, INPUT).items() if k != "input_values"}
            | {"new_shape": I64([-1, 5, 2])}
        ),
        "SparseReorder": lambda r, n: shuffled(r, sparse(r, n, INPUT)),
        "SparseConcat": lambda r, n: (
            sparse_pair(r, n, "indices values shapes", lists=True) | {"concat_dim": 1}
        ),
        "SparseSlice": lambda r, n: sparse(r, n) | {"start": I64([1, 2]), "size": I64([n, 9])},
        "SparseSplit": lambda r, n: sparse(r, n) | {"split_dim": I64(1), "num_split": 2},
        "SparseFillEmptyRows": lambda r, n: (
            sparse(r, n, "indices values dense_shape") | {"default_value": F32(0)}
        ),
        "SparseAdd": lambda r, n: sparse_pair(r, n, "indices values shape") | {"thresh": F32(0)},
        "SparseSparseMaximum": lambda r, n: sparse_pair(r, n, "indices values shape"),
        "SparseReduceSum": lambda r, n: sparse(r, n, INPUT) | {"reduction_axes": I32([1])},
        "SparseReduceMaxSparse": lambda r, n: sparse(r, n, INPUT) | {"reduction_axes": I32([1])},
        "SparseSoftmax": lambda r, n: sparse(r, n, SP),
        "SparseDenseCwiseMul": lambda r, n: sparse(r, n, SP) | {"dense": floats(r, 20)},
        "SparseTensorDenseMatMul": lambda r, n: (
            sparse(r, n, "a_indices a_values a_shape") | {"b": floats(r, 20, 8)}
        ),
        "SparseCross": crossed,
        "SerializeManySparse": lambda r, n: sparse(
            r, n, "sparse_indices sparse_values sparse_shape"
        ),
        "DenseCountSparseOutput": lambda r, n: {
            "values": ids(r, n, 20).reshape(-1, WIDTH),
            "weights": F32([]),
            "binary_output": False,
        },
    },
    "sets": {
        "DenseToDenseSetOperation": lambda r, n: {
            "set1": ids(r, n, 30).reshape(-1, WIDTH),
            "set2": ids(r, n, 30).reshape(-1, WIDTH),
            "set_operation": "intersection",
        },
        "SparseToSparseSetOperation": lambda r, n: (
            sparse_set(r, n, "set1") | sparse_set(r, n, "set2") | {"set_operation": "union"}
        ),
        "SetSize": lambda r, n: sparse_set(r, n, "set"),
        "EditDistance": edit_distance,
    },
    "ragged": {
        "RaggedTensorToTensor": lambda r, n: {
            "shape": I64(-1),
            "values": floats(r, n),
            "default_value": F32(0),
            "row_partition_tensors": [splits(r, n)],
            "row_partition_types": ["ROW_SPLITS"],
        },
        "RaggedTensorToSparse": lambda r, n: {
            "rt_nested_splits": [splits(r, n)],
            "rt_dense_values": floats(r, n),
        },
        "RaggedGather": lambda r, n: {
            "params_nested_splits": [splits(r, n)],
            "params_dense_values": floats(r, n),
            "indices": ids(r, n // WIDTH, n // WIDTH),
            "OUTPUT_RAGGED_RANK": 1,
        },
        "RaggedRange": lambda r, n: {
            "starts": I32(0),
            "limits": ids(r, n // WIDTH, 20),
            "deltas": I32(1),
        },
        "RaggedBincount": lambda r, n: {
            "splits": splits(r, n),
            "values": ids(r, n, 20),
            "size": I32(20),
            "weights": F32([]),
        },
    },
    "array": {
        "Where": lambda r, n: {"condition": floats(r, n // WIDTH, WIDTH) < 0.5},
        "Unique": lambda r, n: {"x": ids(r, n, n // 4, I64)},
        "UniqueWithCounts": lambda r, n: {"x": ids(r, n, n // 4).astype(F32)},
        "ListDiff": lambda r, n: {"x": ids(r, n, n), "y": ids(r, n // 4, n)},
        "DynamicPartition": lambda r, n: {
            "data": floats(r, n),
            "partitions": ids(r, n, 4),
            "num_partitions": 4,
        },
        "DynamicStitch": lambda r, n: {
            "indices": np.split(r.permutation(n).astype(I32), 2),
            "data": np.split(floats(r, n), 2),
        },
        "GatherV2": lambda r, n: {"params": floats(r, n), "indices": ids(r, n, n), "axis": I32(0)},
        "GatherNd": lambda r, n: {
            "params": floats(r, 100, 100),
            "indices": ids(r, 2 * n, 100).reshape(-1, 2),
        },
        "ScatterNd": lambda r, n: {
            "indices": ids(r, n, n)[:, None],
            "updates": floats(r, n),
            "shape": I32([n]),
        },
        "OneHot": lambda r, n: {
            "indices": ids(r, n // WIDTH, WIDTH),
            "depth": I32(WIDTH),
            "on_value": F32(1),
            "off_value": F32(0),
        },
        "TopKV2": lambda r, n: {"input": floats(r, n // 100, 100), "k": I32(5)},
        "Bucketize": lambda r, n: {"input": floats(r, n), "boundaries": [0.1, 0.3, 0.5, 0.9]},
        "Bincount": lambda r, n: {"arr": ids(r, n, 100), "size": I32(100), "weights": F32([])},
    },
    "segments": {
        "SegmentSum": segments,
        "SegmentMean": segments,
        "SegmentMax": segments,
        "UnsortedSegmentSum": lambda r, n: segments(r, n) | {"num_segments": I32(n // 40)},
        "SparseSegmentSum": sparse_segments,
        "SparseSegmentMean": sparse_segments,
    },
    "image": {
        "EncodeJpeg": lambda r, n: {"image": picture(n)},
        "EncodePng": lambda r, n: {"image": picture(n)},
        "ResizeBilinear": lambda r, n: doubled(n),
        "ResizeNearestNeighbor": lambda r, n: doubled(n),
        "ResizeBicubic": lambda r, n: doubled(n),
        "ResizeArea": lambda r, n: {"images": images(n), "size": I32([math.isqrt(n // 20)] * 2)},
        "ScaleAndTranslate": lambda r, n: (
            doubled(n) | {"scale": F32([2, 2]), "translation": F32([0, 0])}
        ),
        "RGBToHSV": lambda r, n: {"images": images(n)},
        "AdjustHue": lambda r, n: {"images": images(n), "delta": F32(0.1)},
        "AdjustSaturation": lambda r, n: {"images": images(n), "scale": F32(0.5)},
        "AdjustContrastv2": lambda r, n: {"images": images(n), "contrast_factor": F32(2)},
        "ImageProjectiveTransformV3": lambda r, n: {
            "images": images(n),
            "transforms": F32([[0.9, 0.1, 0, -0.1, 0.9, 0, 0, 0]]),
            "output_shape": I32(images(n).shape[1:3]),
            "fill_value": F32(0),
            "interpolation": "BILINEAR",
        },
    },
    "detection": {
        "NonMaxSuppressionV3": suppression,
        "NonMaxSuppressionV5": lambda r, n: suppression(r, n, soft_nms_sigma=F32(0.5)),
        "CombinedNonMaxSuppression": lambda r, n: {
            "boxes": boxes(r, 1, n // 10, 1),
            "scores": floats(r, 1, n // 10, 6),
            "max_output_size_per_class": I32(20),
            "max_total_size": I32(50),
            "iou_threshold": F32(0.5),
            "score_threshold": F32(0.1),
        },
        "CropAndResize": lambda r, n: {
            "image": images(n),
            "boxes": boxes(r, n // 200),
            "box_ind": np.zeros(n // 200, I32),
            "crop_size": I32([8, 8]),
        },
        "DrawBoundingBoxes": lambda r, n: {"images": images(n), "boxes": boxes(r, 1, 5)},
    },
    "random": {
        "RandomUniform": lambda r, n: {"shape": I32([n]), "dtype": "float32", "seed": 1},
        "RandomStandardNormal": lambda r, n: {"shape": I32([n]), "dtype": "float32", "seed": 1},
        "TruncatedNormal": lambda r, n: {"shape": I32([n]), "dtype": "float32", "seed": 1},
        "RandomUniformInt": lambda r, n: {"shape": I32([n]), "minval": I32(0), "maxval": I32(9)},
        "StatelessRandomUniform": lambda r, n: seeded(n),
        "StatelessRandomNormal": lambda r, n: seeded(n),
        "RandomShuffle": lambda r, n: {"value": floats(r, n), "seed": 1},
        "Multinomial": lambda r, n: {"logits": floats(r, n // 100, 100), "num_samples": I32(10)},
        "RandomGamma": lambda r, n: {"shape": I32([n]), "alpha": F32(2), "seed": 1},
        "RandomPoissonV2": lambda r, n: {"shape": I32([n]), "rate": F32(4), "seed": 1},
    },
    "audio": {
        "EncodeWav": lambda r, n: {"audio": sound(n), "sample_rate": I32(16000)},
        "AudioSpectrogram": lambda r, n: {"input": sound(n), "window_size": 256, "stride": 128},
        "Mfcc": lambda r, n: {
            "spectrogram": floats(r, 1, n // 129, 129),
            "sample_rate": I32(16000),
        },
    },
    "ctc": {
        "CTCGreedyDecoder": logits,
        "CTCBeamSearchDecoder": lambda r, n: logits(r, n) | {"beam_width": 10, "top_paths": 1},
        "CTCLoss": ctc_loss,
    },
}

CASES = {
    f"{family} {op}": op_case(op, arguments)
    for family, table in FAMILIES.items()
    for op, arguments in table.items()
} | {
    "image DecodeJpeg": decoding(lambda tf, x: tf.io.encode_jpeg(x), "DecodeJpeg"),
    "image DecodePng": decoding(lambda tf, x: tf.io.encode_png(x), "DecodePng"),
    "audio DecodeWav": decoding(lambda tf, x: tf.audio.encode_wav(x, 16000), "DecodeWav", sound),
}
