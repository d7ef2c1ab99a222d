"""The functions that TensorFlow 2 kept, under another name or with other parameters."""

import functools
from collections.abc import Callable
from typing import Any


def _moved(namespace: str, names: str, prefix: str = "") -> dict[str, str]:
    """An item is a name, or `old>new`."""
    pairs = (name.partition(">") for name in names.split())
    return {prefix + old: f"{namespace}.{new or old}".lstrip(".") for old, _, new in pairs}


_REDUCTIONS = [
    f"reduce_{kind}" for kind in ["all", "any", "logsumexp", "max", "mean", "min", "prod", "sum"]
]
_COMPARISONS = [
    f"assert_{kind}"
    for kind in ["equal", "none_equal", "less", "less_equal", "greater", "greater_equal"]
]
_SIGNS = [f"assert_{kind}" for kind in ["negative", "non_negative", "positive", "non_positive"]]
_RANKS = ["assert_rank", "assert_rank_at_least"]
_SEGMENTS = [f"segment_{kind}" for kind in ["max", "mean", "min", "prod", "sum"]]

MOVED = {
    **_moved("math", " ".join([*_REDUCTIONS, *_SEGMENTS, *(f"unsorted_{s}" for s in _SEGMENTS)])),
    **_moved(
        "math",
        """accumulate_n angle argmax argmin betainc bincount ceil confusion_matrix conj cumprod
        count_nonzero digamma div_no_nan>divide_no_nan erf erfc expm1 floordiv floormod igamma
        igammac imag invert_permutation is_finite is_inf is_nan lbeta lgamma log log1p log_sigmoid
        logical_xor mod polygamma real reciprocal rint rsqrt squared_difference zeta""",
    ),
    **_moved(
        "linalg",
        """cholesky cholesky_solve cross diag>tensor_diag diag_part>tensor_diag_part global_norm
        norm qr self_adjoint_eig>eigh self_adjoint_eigvals>eigvalsh svd trace""",
    ),
    **_moved(
        "linalg",
        """band_part determinant>det diag diag_part inverse>inv set_diag solve solve_ls>lstsq
        transpose>matrix_transpose triangular_solve""",
        "matrix_",
    ),
    **_moved("random", "gamma normal poisson shuffle uniform", "random_"),
    **_moved("random", "multinomial set_random_seed>set_seed truncated_normal"),
    **_moved("random", "set_random_seed>set_seed", "random."),
    **_moved("strings", "join strip to_hash_bucket to_hash_bucket_fast to_number", "string_"),
    **_moved("strings", "reduce_join regex_replace substr"),
    **_moved(
        "sparse",
        """add concat fill_empty_rows reduce_max reduce_sum reorder reshape retain segment_mean
        segment_sqrt_n segment_sum softmax tensor_dense_matmul>sparse_dense_matmul
        tensor_to_dense>to_dense transpose""",
        "sparse_",
    ),
    **_moved(
        "io",
        """FixedLenFeature FixedLenSequenceFeature SparseFeature VarLenFeature decode_base64
        decode_csv decode_raw encode_base64 matching_files parse_example parse_single_example
        parse_single_sequence_example parse_tensor read_file serialize_tensor write_file""",
    ),
    **_moved("io.gfile", "GFile FastGFile>GFile Open>GFile", "gfile."),
    **_moved(
        "io.gfile",
        """Copy>copy DeleteRecursively>rmtree Exists>exists Glob>glob IsDirectory>isdir
        ListDirectory>listdir MakeDirs>makedirs MkDir>mkdir Remove>remove Rename>rename Stat>stat
        Walk>walk""",
        "gfile.",
    ),
    **_moved(
        "debugging", " ".join([*_COMPARISONS, *_SIGNS, *_RANKS, "assert_near check_numerics"])
    ),
    **_moved("signal", "fft fft2d fft3d ifft ifft2d ifft3d"),
    **_moved("nn", "depth_to_space space_to_depth"),
    **_moved("image", "random_crop"),
    **_moved("math", "in_top_k log_softmax softmax", "nn."),
    **_moved("nn", "avg_pool2d>avg_pool", "nn."),
    **_moved("", "lin_space>linspace py_func>numpy_function OpError>errors.OpError"),
    **_moved("train", "NewCheckpointReader>load_checkpoint", "train."),
}

_AXES = "reduction_indices>axis keep_dims>keepdims"
_MESSAGE = "!data summarize message name"
_POOL = "value>input ksize strides padding data_format name"
_TRANSPOSED = "value>input filter>filters output_shape strides padding data_format name"

RESPELLED: dict[str, tuple[str, ...]] = {
    path: tuple(parameters.split())
    for path, parameters in {
        **{f"math.{name}": f"input_tensor axis keepdims name {_AXES}" for name in _REDUCTIONS},
        **{f"debugging.{name}": f"x y {_MESSAGE}" for name in _COMPARISONS},
        **{f"debugging.{name}": f"x {_MESSAGE}" for name in _SIGNS},
        **{f"debugging.{name}": "x rank !data -summarize message name" for name in _RANKS},
        **{
            f"sparse.segment_{name}": "data indices segment_ids name num_segments"
            for name in ("mean", "sqrt_n", "sum")
        },
        "cond": "pred true_fn false_fn -strict name fn1>true_fn fn2>false_fn",
        "convert_to_tensor": "value dtype name preferred_dtype>dtype_hint",
        "expand_dims": "input axis name dim>axis",
        "gather": "params indices validate_indices name axis batch_dims",
        "gather_nd": "params indices name batch_dims",
        "hessians": "ys xs name -colocate_gradients_with_ops gate_gradients aggregation_method",
        "ones_like": "tensor>input dtype name -optimize",
        "pad": "tensor paddings mode name constant_values",
        "reverse_sequence": "input seq_lengths seq_axis batch_axis name seq_dim>seq_axis "
        "batch_dim>batch_axis",
        "shape": "input name out_type",
        "size": "input name out_type",
        "squeeze": "input axis name squeeze_dims>axis",
        "transpose": "a perm name conjugate",
        "zeros_like": "tensor>input dtype name -optimize",
        "debugging.assert_near": f"x y rtol atol {_MESSAGE}",
        "image.crop_and_resize": "image boxes box_ind>box_indices crop_size method "
        "extrapolation_value name",
        "io.decode_csv": "records record_defaults field_delim use_quote_delim name na_value "
        "select_cols",
        "io.decode_raw": "input_bytes out_type little_endian name bytes>input_bytes",
        "io.parse_example": "serialized features name example_names",
        "io.parse_single_example": "serialized features name example_names",
        "linalg.norm": "tensor ord axis keepdims name keep_dims>keepdims",
        "math.argmax": "input axis name dimension>axis output_type",
        "math.argmin": "input axis name dimension>axis output_type",
        "math.confusion_matrix": "labels predictions num_classes dtype name weights",
        "math.count_nonzero": f"input_tensor>input axis keepdims dtype name {_AXES}",
        "math.in_top_k": "predictions targets k name",
        "math.log_softmax": "logits axis name dim>axis",
        "math.softmax": "logits axis name dim>axis",
        "nn.avg_pool": _POOL,
        "nn.conv1d": "value>input filters stride padding -use_cudnn_on_gpu data_format name",
        "nn.conv2d": "input filter>filters strides padding -use_cudnn_on_gpu data_format "
        "dilations name",
        "nn.conv2d_transpose": _TRANSPOSED,
        "nn.conv3d": "input filter>filters strides padding data_format dilations name",
        "nn.conv3d_transpose": _TRANSPOSED,
        "nn.convolution": "input filter>filters padding strides dilation_rate>dilations name "
        "data_format",
        "nn.crelu": "features name axis",
        "nn.depth_to_space": "input block_size name data_format",
        "nn.depthwise_conv2d": "input filter strides padding rate>dilations name data_format",
        "nn.max_pool": _POOL,
        "nn.moments": "x axes shift name keep_dims>keepdims",
        "nn.pool": "input window_shape pooling_type padding dilation_rate>dilations strides name "
        "data_format",
        "nn.separable_conv2d": "input depthwise_filter pointwise_filter strides padding "
        "rate>dilations name data_format",
        "nn.space_to_depth": "input block_size name data_format",
        "nn.weighted_cross_entropy_with_logits": "labels logits pos_weight name targets>labels",
        "random.poisson": "lam shape dtype seed name",
        "sparse.add": "a b threshold thresh>threshold",
        "sparse.concat": "axis sp_inputs name expand_nonconcat_dim>expand_nonconcat_dims",
        "sparse.reduce_max": "sp_input axis keepdims reduction_axes>axis keep_dims>keepdims",
        "sparse.reduce_sum": "sp_input axis keepdims reduction_axes>axis keep_dims>keepdims",
        "strings.length": "input name unit",
        "strings.reduce_join": "inputs axis keep_dims>keepdims separator name "
        "reduction_indices>axis",
        "strings.substr": "input pos len name unit",
        "strings.to_hash_bucket": "string_tensor>input num_buckets name",
        "strings.to_number": "string_tensor>input out_type name",
    }.items()
}
"""TF1's parameters in order: `old>new`, `-a_hint` that changes no answer, or `!one_jtf_lacks`."""

UNLIKE = frozenset({
    "space_to_batch", "debugging.assert_all_finite", "debugging.assert_rank_in",
    "debugging.assert_scalar", "image.draw_bounding_boxes", "image.extract_glimpse",
    "image.sample_distorted_bounding_box", "image.resize_with_pad", "io.serialize_many_sparse",
    "io.serialize_sparse", "nn.batch_norm_with_global_normalization", "nn.ctc_beam_search_decoder",
    "nn.ctc_loss", "nn.dilation2d", "nn.embedding_lookup_sparse", "nn.erosion2d",
    "nn.fractional_avg_pool", "nn.fractional_max_pool", "nn.max_pool_with_argmax", "nn.nce_loss",
    "nn.safe_embedding_lookup_sparse", "nn.sampled_softmax_loss", "nn.space_to_batch",
    "nn.sufficient_statistics", "nn.weighted_moments", "sparse.split", "strings.split", "data",
})  # fmt: skip
"""What TF1 has under the same name with another meaning, and jtf has only today's form of."""


def respelled(function: Callable[..., Any], *parameters: str) -> Callable[..., Any]:
    targets = {each.lstrip("-!").partition(">")[0]: each.split(">")[-1] for each in parameters}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(targets):
            raise TypeError(f"{function.__name__} takes {len(targets)} positional arguments.")
        given: dict[str, Any] = {}
        for old, value in (*zip(targets, args), *kwargs.items()):
            new = targets.get(old, old)
            if value is None or new.startswith("-"):
                continue
            if new.startswith("!"):
                raise NotImplementedError(f"jtf lacks the `{old}` of TF1's {function.__name__}.")
            if new in given:
                raise ValueError(f"Cannot specify both '{old}' and '{new}'.")
            given[new] = value
        return function(**given)

    return call
