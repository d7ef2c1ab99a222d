"""The functions that TensorFlow 2 kept, under another name or with other parameters."""

import functools
import inspect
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
_ORDERS = "is_non_decreasing is_strictly_increasing"
_FAKE_QUANTS = [
    f"fake_quant_with_min_max_{kind}{suffix}"
    for kind in ["args", "vars", "vars_per_channel"]
    for suffix in ["", "_gradient"]
]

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
        "debugging", " ".join([*_COMPARISONS, *_SIGNS, *_RANKS, "assert_near check_numerics"])
    ),
    **_moved("signal", "fft fft2d fft3d ifft ifft2d ifft3d"),
    **_moved("nn", "depth_to_space space_to_depth"),
    **_moved("image", "random_crop"),
    **_moved("math", "in_top_k log_softmax softmax", "nn."),
    **_moved("nn", "avg_pool2d>avg_pool", "nn."),
    **_moved("", "lin_space>linspace py_func>numpy_function OpError>errors.OpError"),
    **_moved("train", "NewCheckpointReader>load_checkpoint", "train."),
    **_moved(
        "",
        """NoGradient>no_gradient NotDifferentiable>no_gradient all_variables>global_variables
        initialize_all_tables>tables_initializer initialize_variables>variables_initializer
        initialize_local_variables>local_variables_initializer reverse_v2>reverse
        verify_tensor_all_finite>debugging.assert_all_finite""",
    ),
    **_moved("", "add>tensor_scatter_nd_add sub>tensor_scatter_nd_sub", "tensor_scatter_"),
    **_moved("", "update>tensor_scatter_nd_update", "tensor_scatter_"),
    **_moved("", "gather_nd reshape reverse roll scatter_nd tile", "manip."),
    **_moved(
        "",
        """global_variables>global_variables_initializer variables>variables_initializer
        local_variables>local_variables_initializer tables_initializer""",
        "initializers.",
    ),
    **_moved("compat", "dimension_at_index dimension_value"),
    **_moved(
        "debugging",
        """assert_integer assert_proper_iterable assert_rank_in assert_same_float_dtype
        assert_scalar assert_type is_numeric_tensor""",
    ),
    **_moved("image", "resize_image_with_crop_or_pad>resize_with_crop_or_pad", "image."),
    **_moved("image", "transpose_image>transpose", "image."),
    **_moved(
        "io",
        """decode_compressed decode_json_example deserialize_many_sparse serialize_many_sparse
        serialize_sparse""",
    ),
    **_moved("io", "TFRecordOptions TFRecordWriter", "python_io."),
    **_moved("linalg", "transpose>matrix_transpose", "linalg."),
    **_moved("math", "floor_div>floordiv unsorted_segment_sqrt_n " + _ORDERS),
    **_moved("math", "is_finite is_inf is_nan " + _ORDERS, "debugging."),
    **_moved("", "space_to_batch", "nn."),
    **_moved("random", "log_uniform_candidate_sampler uniform_candidate_sampler", "nn."),
    **_moved("quantization", " ".join(["dequantize quantize", *_FAKE_QUANTS])),
    **_moved("saved_model", "SERVING TRAINING GPU TPU", "saved_model.tag_constants."),
    **_moved(
        "saved_model",
        """CLASSIFY_INPUTS CLASSIFY_METHOD_NAME CLASSIFY_OUTPUT_CLASSES CLASSIFY_OUTPUT_SCORES
        DEFAULT_SERVING_SIGNATURE_DEF_KEY PREDICT_INPUTS PREDICT_METHOD_NAME PREDICT_OUTPUTS
        REGRESS_INPUTS REGRESS_METHOD_NAME REGRESS_OUTPUTS""",
        "saved_model.signature_constants.",
    ),
    **_moved("sets", "set_difference>difference set_intersection>intersection", "sets."),
    **_moved("sets", "set_size>size set_union>union", "sets."),
    **_moved(
        "signal",
        "dct fft fft2d fft3d idct ifft ifft2d ifft3d irfft irfft2d irfft3d rfft rfft2d rfft3d",
        "spectral.",
    ),
    **_moved("sparse", "mask maximum minimum reset_shape slice split to_indicator", "sparse_"),
    **_moved("sparse", "matmul>sparse_dense_matmul", "sparse."),
    **_moved("strings", "to_hash_bucket_strong", "string_"),
    **_moved("version", "GRAPH_DEF_VERSION VERSION"),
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
        "boolean_mask": "tensor mask name axis",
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
        "tuple": "tensors name control_inputs",
        "zeros_like": "tensor>input dtype name -optimize",
        "debugging.assert_all_finite": "t>x msg>message name",
        "debugging.assert_rank_in": "x ranks !data -summarize message name",
        "debugging.assert_scalar": "tensor name message",
        "io.serialize_many_sparse": "sp_input name out_type",
        "io.serialize_sparse": "sp_input name out_type",
        "nn.batch_norm_with_global_normalization": "t>input m>mean v>variance beta gamma "
        "variance_epsilon scale_after_normalization name",
        "nn.max_pool_with_argmax": "input ksize strides padding data_format "
        "Targmax>output_dtype name",
        "nn.sufficient_statistics": "x axes shift keep_dims>keepdims name",
        "nn.weighted_moments": "x axes frequency_weights name keep_dims>keepdims",
        "sparse.split": "!keyword_required sp_input num_split axis name split_dim>axis",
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
        "sparse.concat": "axis sp_inputs name expand_nonconcat_dim>expand_nonconcat_dims "
        "concat_dim>axis",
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
    "data", "image.draw_bounding_boxes", "image.extract_glimpse", "image.resize_with_pad",
    "image.sample_distorted_bounding_box", "nn.dilation2d", "nn.erosion2d",
    "nn.fractional_avg_pool", "nn.fractional_max_pool", "strings.split",
})  # fmt: skip
"""What TF1 has under the same name with another meaning, and jtf has only today's form of."""


def respelled(function: Callable[..., Any], *parameters: str) -> Callable[..., Any]:
    targets = {each.lstrip("-!").partition(">")[0]: each.split(">")[-1] for each in parameters}
    taken = inspect.signature(function).parameters.values()
    required = {each.name for each in taken if each.default is each.empty}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(targets):
            raise TypeError(f"{function.__name__} takes {len(targets)} positional arguments.")
        given: dict[str, Any] = {}
        blank: dict[str, Any] = {}
        for old, value in (*zip(targets, args), *kwargs.items()):
            new = targets.get(old, old)
            if value is None and new in required:
                blank[new] = None
            if value is None or new.startswith("-"):
                continue
            if new.startswith("!"):
                raise NotImplementedError(f"jtf lacks the `{old}` of TF1's {function.__name__}.")
            if new in given:
                raise ValueError(f"Cannot specify both '{old}' and '{new}'.")
            given[new] = value
        return function(**blank | given)

    return call
