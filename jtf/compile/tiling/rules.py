"""For each op, the mark of its outputs when some input depends on the batch."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from jtf.compile.support import bound_kernel
from jtf.compile.tiling.marks import Blank, Copies, Mark, Rows, Site, Sizes, Unproven, need
from jtf.core.context import is_known
from jtf.core.kernels import DEFAULT

Rule = Callable[[Site], Mark]
RULES: dict[str, Rule] = {}

_MOVE_SIZES = frozenset(
    {"Cast", "ConcatV2", "ExpandDims", "GatherV2", "Pack", "Reshape", "Slice", "Squeeze"}
    | {"StridedSlice", "Unpack", "Prod", "Mul"}
)


_KEEP_COPIES = frozenset({"Conv2D", "Conv3D", "DepthwiseConv2dNative", "ExpandDims", "Squeeze"})


def marks_of(site: Site) -> list[Mark]:
    op = site.node.op
    if op == "IdentityN":
        return list(site.marks)
    if site.marks and isinstance(copies := site.marks[0], Copies):
        return [_through_copies(site._replace(marks=[Rows(0), *site.marks[1:]]), copies)]
    has_rows = any(isinstance(mark, Rows | Copies) for mark in site.marks)
    if op in _MOVE_SIZES and not has_rows and all(map(is_known, site.inputs)):
        return [Sizes(p) if p.any() else None for p in _powers(site)]
    need(op in RULES)
    mark = RULES[op](site)
    # The other outputs of batch norm are its statistics, which in inference are given.
    is_first_only = op.startswith("FusedBatchNorm")
    return [None if port and is_first_only else mark for port in range(len(site.outputs))]


def _through_copies(site: Site, copies: Copies) -> Mark:
    """Enough for a dilated convolution, which TensorFlow wraps in a pair of these ops."""
    if site.node.op == "BatchToSpaceND":
        need(site.axis() == 0 and site.value(1).prod() == copies.count)
        return Rows(0)
    need(site.node.op in _KEEP_COPIES and RULES[site.node.op](site) == Rows(0))
    return copies


def _powers(site: Site) -> list[np.ndarray]:
    op = site.node.op
    count = {"ConcatV2": -1, "Pack": None, "Mul": None}.get(op, 1)
    moved = range(len(site.inputs))[:count]
    need(all(dtype.is_integer and dtype.size >= 4 for dtype in site.node.dtypes))
    need(all(mark is None for index, mark in enumerate(site.marks) if index not in moved))
    inputs = [
        np.full_like(x, getattr(mark, "powers", 0)) if i in moved else x
        for i, (x, mark) in enumerate(zip(site.inputs, site.marks))
    ]
    if op == "Mul":
        return [np.asarray(inputs[0] + inputs[1])]
    node = site.node.replace(op="Sum") if op == "Prod" else site.node
    return bound_kernel(node, DEFAULT)(inputs)


def rule(ops: str) -> Callable[[Rule], Rule]:
    def add(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops.split(), function))
        return function

    return add


def _broadcast(site: Site, indices: Iterable[int], skipped: int = 0) -> Rows:
    """Inputs lined up from the right. The last `skipped` dimensions may not hold rows."""
    result = site.outputs[0].shape
    marked = [(site.marks[i], site.inputs[i].shape) for i in indices]
    need(all(mark is None or isinstance(mark, Rows) for mark, _ in marked))
    places = {len(shape) - mark.axis for mark, shape in marked if isinstance(mark, Rows)}
    need(len(places) == 1 and (place := places.pop()) > skipped)
    for mark, shape in marked:
        size = shape[-place] if place <= len(shape) else 1
        need(size == (1 if mark is None else result[-place]))
    return Rows(len(result) - place)


@rule("""
    Abs Acos Acosh Add AddN AddV2 Angle Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor
    Bucketize Cast Ceil CheckNumerics ClipByValue Complex ComplexAbs Conj Cos Cosh Div DivNoNan Elu
    Equal Erf Erfc Exp Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Floor FloorDiv FloorMod
    Greater GreaterEqual Imag Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual Lgamma
    Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Neg NotEqual OnesLike
    Pow Real RealDiv Reciprocal Relu Relu6 RightShift Rint Round Rsqrt SelectV2 Selu Sigmoid Sign
    Sin Sinh Snapshot Softplus Softsign Sqrt Square SquaredDifference StopGradient Sub Tan Tanh
    TruncateDiv Xdivy Xlog1py Xlogy ZerosLike
""")
def _elementwise(site: Site) -> Mark:
    return _broadcast(site, range(len(site.inputs)))


@rule("Select")
def _select(site: Site) -> Mark:
    if site.rank() == 1 < site.rank(1):
        need(set(site.marks) == {Rows(0)})
        return Rows(0)
    return _elementwise(site)


@rule("""
    AvgPool AvgPool3D BiasAdd Conv2D Conv3D DepthToSpace DepthwiseConv2dNative ExtractImagePatches
    LRN LogSoftmax MaxPool MaxPool3D MaxPoolV2 ResizeBicubic ResizeBilinear ResizeNearestNeighbor
    Softmax SpaceToDepth RFFT IRFFT FFT IFFT TopKV2 MatrixBandPart
""")
def _by_image(site: Site) -> Mark:
    need(site.axis() == 0 and site.rank() > (2 if site.node.op == "MatrixBandPart" else 1))
    return Rows(0)


@rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(site: Site) -> Mark:
    need(not site.node.attrs["is_training"])
    return _by_image(site)


@rule("SpaceToBatchND")
def _space_to_batch(site: Site) -> Mark:
    need(site.axis() == 0)
    return Copies(int(site.value(1).prod()))


@rule("EnsureShape")
def _ensure_shape(site: Site) -> Mark:
    need(site.node.attrs["shape"][site.axis()] is None)
    return site.marks[0]


@rule("MatMul")
def _matmul(site: Site) -> Mark:
    if site.marks[0] is None:
        need(site.axis(1) != site.node.attrs["transpose_b"])
        return Rows(1)
    need(site.axis() == site.node.attrs["transpose_a"])
    return Rows(0)


@rule("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_matmul(site: Site) -> Mark:
    if site.marks[0] == Rows(site.rank() - 2 + site.node.attrs["adj_x"]) and site.marks[1] is None:
        return Rows(len(site.outputs[0].shape) - 2)
    return _broadcast(site, (0, 1), skipped=2)


@rule("Einsum")
def _einsum(site: Site) -> Mark:
    """An ellipsis must cover as many dimensions in each term that has one."""
    terms, result = site.node.attrs["equation"].split("->")
    terms = terms.split(",")
    hidden = {site.rank(i) - len(term) + 3 for i, term in enumerate(terms) if "..." in term}
    need(len(hidden) <= 1)
    spelled = "".join(map(str, range(hidden.pop() if hidden else 0)))
    *terms, result = (term.replace("...", spelled) for term in (*terms, result))
    axes = {i: mark.axis for i, mark in enumerate(site.marks) if isinstance(mark, Rows)}
    labels = {terms[i][axis] for i, axis in axes.items()}
    need(len(axes) == sum(map(bool, site.marks)))
    need(len(labels) == 1 and (label := labels.pop()) in result)
    need(all(term.count(label) == (mark is not None) for term, mark in zip(terms, site.marks)))
    need(len({site.inputs[i].shape[axis] for i, axis in axes.items()}) == 1)
    return Rows(result.index(label))


def _without(axis: int, dropped: Iterable[int]) -> Rows:
    need(axis not in (dropped := set(dropped)))
    return Rows(axis - sum(other < axis for other in dropped))


@rule("Sum Mean Max Min Prod All Any EuclideanNorm ArgMax ArgMin")
def _reduction(site: Site) -> Mark:
    reduced = _without(site.axis(), site.axes(1, site.rank()))
    return site.marks[0] if site.node.attrs.get("keep_dims") else reduced


def _along(index: int, data: int = 0) -> Rule:
    def other_axes(site: Site) -> Mark:
        need(site.axis(data) not in site.axes(index, site.rank(data)))
        return site.marks[data]

    return other_axes


rule("Cumsum Cumprod ReverseV2")(_along(1))
rule("Roll SplitV")(_along(2))
rule("Split")(_along(0, data=1))


@rule("Pad PadV2 MirrorPad")
def _pad(site: Site) -> Mark:
    need(not site.value(1)[site.axis()].any())
    return site.marks[0]


@rule("Transpose")
def _transpose(site: Site) -> Mark:
    return Rows(site.axes(1, site.rank()).index(site.axis()))


@rule("ExpandDims")
def _expand_dims(site: Site) -> Mark:
    return Rows(site.axis() + (site.axes(1, site.rank() + 1)[0] <= site.axis()))


@rule("OneHot")
def _one_hot(site: Site) -> Mark:
    return Rows(site.axis() + (0 <= site.node.attrs["axis"] <= site.axis()))


@rule("Squeeze")
def _squeeze(site: Site) -> Mark:
    need(dims := site.node.attrs["squeeze_dims"])
    return _without(site.axis(), (dim % site.rank() for dim in dims))


@rule("Unpack")
def _unpack(site: Site) -> Mark:
    return _without(site.axis(), [site.node.attrs["axis"] % site.rank()])


def _common_axis(marks: Iterable[Mark]) -> int:
    first, *others = marks
    need(isinstance(first, Rows) and all(mark == first for mark in others))
    assert isinstance(first, Rows)
    return first.axis


@rule("Pack")
def _pack(site: Site) -> Mark:
    axis = _common_axis(site.marks)
    return Rows(axis + (site.node.attrs["axis"] % (site.rank() + 1) <= axis))


@rule("ConcatV2")
def _concat(site: Site) -> Mark:
    need(site.marks[-1] is None and _common_axis(site.marks[:-1]) not in site.axes(-1, site.rank()))
    return site.marks[0]


@rule("Shape")
def _shape(site: Site) -> Mark:
    return Sizes((np.arange(site.rank()) == site.axis()).astype(int))


def _batch_place(mark: Mark) -> int:
    """Where a shape holds the batch size."""
    need(isinstance(mark, Sizes) and mark.powers.sum() == 1)
    assert isinstance(mark, Sizes)
    return int(mark.powers.argmax())


@rule("Reshape")
def _reshape(site: Site) -> Mark:
    """The batch stays the outermost factor of a dimension if as many elements come before it."""
    rows, sizes = site.marks
    need(isinstance(rows, Rows) and (sizes is not None or -1 in site.value(1)))
    assert isinstance(rows, Rows)
    axis = int(site.value(1).argmin()) if sizes is None else _batch_place(sizes)
    need(math.prod(site.inputs[0].shape[: rows.axis]) == math.prod(site.outputs[0].shape[:axis]))
    need(site.outputs[0].shape[axis] % site.batch == 0)
    return Rows(axis)


@rule("Fill")
def _fill(site: Site) -> Mark:
    need(site.marks[1] is None)
    return Rows(_batch_place(site.marks[0]))


@rule("Tile BroadcastTo")
def _tile(site: Site) -> Mark:
    if site.node.op == "Tile" and site.marks[1] is None:
        need(site.value(1)[site.axis()] == 1)
        return site.marks[0]
    axis = _batch_place(site.marks[1])
    place = len(site.outputs[0].shape) - axis
    if site.marks[0] is None:
        need(place > site.rank() or site.inputs[0].shape[-place] == 1)
    else:
        need(site.node.op == "BroadcastTo" and _broadcast(site, [0]) == Rows(axis))
    return Rows(axis)


@rule("Conv2DBackpropInput Conv3DBackpropInputV2")
def _transposed_convolution(site: Site) -> Mark:
    need(_batch_place(site.marks[0]) == 0 and site.marks[1] is None and site.marks[2] == Rows(0))
    return Rows(0)


@rule("Slice")
def _slice(site: Site) -> Mark:
    need(site.value(1)[site.axis()] == 0 and site.value(2)[site.axis()] == -1)
    return site.marks[0]


@rule("StridedSlice")
def _strided_slice(site: Site) -> Mark:
    wanted, strides = site.axis(), site.value(3)

    def has(name: str, item: int) -> bool:
        return bool(site.node.attrs[f"{name}_mask"] >> item & 1)

    items = range(len(strides))
    taking = [i for i in items if not (has("ellipsis", i) or has("new_axis", i))]
    source = target = 0
    for item in items:
        if has("ellipsis", item):
            span = site.rank() - len(taking)
            if wanted < source + span:
                break
            source, target = source + span, target + span
        elif has("new_axis", item):
            target += 1
        elif source == wanted:
            is_whole = has("end", item) and (has("begin", item) or site.value(1)[item] == 0)
            need(is_whole and strides[item] == 1 and not has("shrink_axis", item))
            break
        else:
            source, target = source + 1, target + (not has("shrink_axis", item))
    return Rows(target + wanted - source)


@rule("Gather GatherV2 ResourceGather")
def _gather(site: Site) -> Mark:
    need(not site.node.attrs.get("batch_dims"))
    along = site.axes(2, site.rank())[0] if site.node.op == "GatherV2" else 0
    if site.marks[0] is None:
        return Rows(along + site.axis(1))
    need(site.axis() != along)
    return Rows(site.axis() + (site.rank(1) - 1 if site.axis() > along else 0))


@rule("TensorListFromTensor")
def _list_from_tensor(site: Site) -> Mark:
    mark = site.marks[0]
    need(isinstance(mark, Rows) and mark.axis > 0 and isinstance(site.marks[1], Sizes | None))
    assert isinstance(mark, Rows)
    return Rows(mark.axis - 1)


@rule("TensorListReserve")
def _list_reserve(site: Site) -> Mark:
    need(site.marks[1] is None and isinstance(site.marks[0], Sizes | None))
    return Blank()


@rule("TensorListGetItem TensorListStack")
def _list_read(site: Site) -> Mark:
    mark, *middle, shape = site.marks
    need(isinstance(mark, Rows) and not any(middle) and isinstance(shape, Sizes | None))
    assert isinstance(mark, Rows)
    return Rows(mark.axis + (site.node.op == "TensorListStack"))


@rule("TensorListSetItem")
def _list_write(site: Site) -> Mark:
    before, index, item = site.marks
    if not (isinstance(item, Rows) and index is None and before in (item, Blank())):
        raise Unproven
    return item
