"""Every op is declared as TensorFlow defines it, and has a test."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import jtf.ops  # noqa: F401
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.opdef import REQUIRED
from jtf.core.shapes import TensorShape

TESTS = Path(__file__).parents[1]
# Taken at import, before any test registers an op of its own.
OPS = [
    name
    for name in registry.op_names()
    if registry.kernels_of(name)[0].body.__module__.startswith("jtf.")
]

# Ops that a test reaches through a wrapper, a gradient or a name that it puts together.
UNNAMED = {
    "ops/test_signal.py": "BatchFFT2D BatchFFT3D BatchIFFT2D BatchIFFT3D FFTND IFFTND RFFTND "
    "IRFFTND",
    "ops/nn/test_normalization.py": "BatchNormWithGlobalNormalizationGrad",
    "ops/nn/test_convolution.py": "Conv2DBackpropFilterV2 Conv2DBackpropInputV2 "
    "Conv3DBackpropFilter Conv3DBackpropInput",
    "ops/nn/test_recurrent.py": "CudnnRNNV2 CudnnRNNV3 CudnnRNNBackprop CudnnRNNBackpropV2 "
    "CudnnRNNBackpropV3",
    "ops/state/test_scatter.py": "ResourceScatterMax ResourceScatterMin ResourceScatterMul "
    "ResourceScatterSub ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub "
    "ResourceScatterNdUpdate",
    "api/test_lookup.py": "LookupTableRemoveV2 MutableDenseHashTableV2 MutableHashTableOfTensorsV2",
    "api/test_random.py": "RngReadAndSkip StatefulRandomBinomial",
    "runtime/test_control_flow.py": "EagerPyFunc",
    "ops/control/test_functional.py": "PyFuncStateless",
}


def _argument(name, is_ref, count, kind):
    return f"{name}: {'ref ' * is_ref}{count and count + '*'}{kind}"


def _default(value):
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_default, value))}]"
    if isinstance(value, DType):
        return value.name
    if isinstance(value, TensorShape):
        return repr(value.dims and tuple(value.dims))
    return repr(value)


def _described(inputs, outputs, attrs, keywords):
    return {
        "inputs": ", ".join(inputs),
        "outputs": ", ".join(outputs),
        "attrs": sorted(attrs),
        "keywords": keywords,
    }


def in_tensorflow(tf):
    from tensorflow.python.client import pywrap_tf_session as session

    def argument(arg):
        kind = arg.type_attr or arg.type_list_attr or tf.as_dtype(arg.type).name
        return _argument(arg.name, arg.is_ref, arg.number_attr, kind)

    def values(message, kind):
        field, convert = {
            "int": ("i", repr),
            "float": ("f", repr),
            "bool": ("b", repr),
            "string": ("s", lambda text: repr(text.decode())),
            "type": ("type", lambda number: tf.as_dtype(number).name),
            "shape": ("shape", lambda s: _default(TensorShape(_dims(s)))),
            "tensor": ("tensor", lambda tensor: repr(tf.make_ndarray(tensor))),
            "func": ("func", lambda function: function.name),
        }[kind.removeprefix("list(").removesuffix(")")]
        if kind.startswith("list"):
            return f"[{', '.join(map(convert, getattr(message.list, field)))}]"
        return convert(getattr(message, field))

    def attribute(attr):
        text = f"{attr.name}: {attr.type}"
        if attr.allowed_values.list.s:
            text += f" in {sorted(choice.decode() for choice in attr.allowed_values.list.s)}"
        if attr.HasField("default_value"):
            text += f" = {values(attr.default_value, attr.type)}"
        return text

    def keywords(name):
        if name.startswith("_") or not hasattr(tf.raw_ops, name):
            return None
        parameters = inspect.signature(getattr(tf.raw_ops, name)).parameters
        return sorted(set(parameters) - {"name"})

    from tensorflow.core.framework.op_def_pb2 import OpList

    listed = OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList()))
    return {
        op.name: _described(
            map(argument, op.input_arg),
            map(argument, op.output_arg),
            map(attribute, op.attr),
            keywords(op.name),
        )
        for op in listed.op
    }


def _dims(shape):
    return None if shape.unknown_rank else [None if d.size < 0 else d.size for d in shape.dim]


def in_jtf(name, has_keywords):
    defined = registry.definition(name)

    def argument(arg):
        return _argument(arg.name, arg.is_ref, arg.count_attr, arg.type_attr or arg.dtype.name)

    def attribute(attr):
        text = f"{attr.name}: " + (f"list({attr.kind})" if attr.is_list else attr.kind)
        if attr.kind == "string" and attr.allowed:
            text += f" in {sorted(attr.allowed)}"
        return text if attr.default is REQUIRED else f"{text} = {_default(attr.default)}"

    inferred = {name for arg in defined.inputs for name in (arg.type_attr, arg.count_attr)}
    names = [arg.name for arg in defined.inputs] + [a for a in defined.attrs if a not in inferred]
    return _described(
        map(argument, defined.inputs),
        map(argument, defined.outputs),
        map(attribute, defined.attrs.values()),
        sorted(defined.keywords.get(n, n) for n in names) if has_keywords else None,
    )


def test_ops_are_declared_as_in_tensorflow(recorded):
    theirs, differences = recorded(in_tensorflow), []
    assert len(OPS) > 800
    for name in OPS:
        if name not in theirs:
            differences += [] if name.startswith("_") else [f"{name} is not an op of TensorFlow's"]
            continue
        for part, ours in in_jtf(name, theirs[name]["keywords"] is not None).items():
            if ours != (want := theirs[name][part]):
                if isinstance(ours, list):
                    ours, want = sorted({*ours} - {*want}), sorted({*want} - {*ours})
                differences.append(f"{name} has the {part} {ours}, not {want}")
    assert not differences, "\n".join(differences)


def _names_in(path):
    """The words in a test module, and the ops in its tables, whose names may be computed."""
    names = set(re.findall(r"\w+", path.read_text()))
    if TESTS / "ops" in path.parents:
        module = import_module(".".join(path.relative_to(TESTS.parent).with_suffix("").parts))
        for table in vars(module).values():
            names.update(case.op for case in getattr(table, "cases", {}).values())
            if isinstance(table, dict | list):
                names.update(item for item in table if isinstance(item, str))
    return names


def test_every_op_is_named_by_a_test():
    named = set().union(*map(_names_in, set(TESTS.rglob("test_*.py")) - {Path(__file__)}))
    named.update(*map(str.split, UNNAMED.values()))
    missing = [name for name in OPS if not name.startswith("_") and name not in named]
    assert not missing, " ".join(missing)
