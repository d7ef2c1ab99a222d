"""Small files that stand for huge ones, each loaded and called under caps on memory and time.

`python -m tests.security.hostile FOLDER` prints the name of each case and what became of it.
"""

import gzip
import io
import json
import resource
import sys
import tarfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

import jtf
from jtf import proto
from jtf.formats import records
from jtf.formats.checkpoints import table
from jtf.formats.checkpoints.slices import Part
from jtf.formats.graphs import library
from jtf.formats.tensors import Allowance, encode_shape
from jtf.formats.wire import masked_crc, varint

MEMORY_BYTES, CPU_SECONDS = 1 << 30, 120
FLOAT = {"T": {"type": proto.DT_FLOAT}}
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def run(folder, graph, *args):
    (path := folder / "graph.pb").write_bytes(graph.SerializeToString())
    return jtf.load(path, outputs="y")(*args)["y"].numpy()


def constant(name, shape, dtype=proto.DT_FLOAT, **values):
    tensor = proto.TensorProto(dtype=dtype, tensor_shape=encode_shape(shape), **values)
    attrs = {"dtype": {"type": dtype}, "value": {"tensor": tensor}}
    return proto.NodeDef(name=name, op="Const", attr=attrs)


@case
def huge_constant(folder):
    run(folder, proto.GraphDef(node=[constant("y", [1 << 20, 1 << 20], float_val=[1])]))


@case
def constant_beyond_memory(folder):
    run(folder, proto.GraphDef(node=[constant("y", [1 << 28], proto.DT_STRING)]))


@case
def many_large_constants(folder):
    """With an allowance of 256 MiB, so that the limit comes before the cap on memory."""
    nodes = [constant(f"c{n}", [1 << 24], float_val=[1]) for n in range(1000)]
    attrs = {**FLOAT, "N": {"i": len(nodes)}}
    total = proto.NodeDef(name="y", op="AddN", input=[node.name for node in nodes], attr=attrs)
    with mock.patch.object(library, "Allowance", lambda: Allowance(1 << 28)):
        run(folder, proto.GraphDef(node=[*nodes, total]))


@case
def huge_fill(folder):
    dims = constant("dims", [2], proto.DT_INT32, int_val=[1 << 20])
    fill = proto.NodeDef(name="y", op="Fill", input=["dims", "one"], attr=FLOAT)
    run(folder, proto.GraphDef(node=[dims, constant("one", [], float_val=[1]), fill]))


@case
def huge_list_of_outputs(folder):
    attrs = {**FLOAT, "num": {"i": 1 << 40}}
    unpack = proto.NodeDef(name="y", op="Unpack", input=["x"], attr=attrs)
    run(folder, proto.GraphDef(node=[constant("x", [1]), unpack]))


@case
def many_outputs_within_the_limit(folder):
    """A cost in the square of their number would pass the cap on time."""
    unpack = proto.NodeDef(
        name="y", op="Unpack", input=["x"], attr={**FLOAT, "num": {"i": 1 << 16}}
    )
    graph = proto.GraphDef(node=[constant("x", [1 << 16]), unpack])
    (folder / "graph.pb").write_bytes(graph.SerializeToString())
    return len(jtf.load(folder).default_signature.outputs)


@case
def many_long_lists_of_outputs(folder):
    attrs = {**FLOAT, "num": {"i": 1 << 17}}
    nodes = [proto.NodeDef(name=f"n{n}", op="Unpack", input=["x"], attr=attrs) for n in range(5000)]
    graph = proto.GraphDef(node=[constant("x", [1 << 17]), *nodes])
    (folder / "graph.pb").write_bytes(graph.SerializeToString())
    jtf.load(folder).prune()


@case
def many_long_lists_of_objects(folder):
    jtf.saved_model.save(jtf.Module(), folder)
    saved = proto.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    nodes = saved.meta_graphs[0].object_graph_def.nodes
    for _ in range(5000):
        nodes[0].children.add(node_id=len(nodes), local_name=f"list{len(nodes)}")
        last = {"node_id": 0, "local_name": "1000000"}
        nodes.add(user_object={"identifier": "trackable_list_wrapper"}, children=[last])
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    jtf.saved_model.load(folder)


def graph_of_functions(*bodies):
    """y = f0(x). Each body is a chain of `Neg`, `If THEN ELSE` and names of functions."""
    graph = proto.GraphDef()
    graph.node.add(name="x", op="Placeholder", attr={"dtype": FLOAT["T"]})
    graph.node.add(name="y", op="f0", input=["x"])
    for number, body in enumerate(bodies):
        args = {f"{name}put_arg": [{"name": name, **FLOAT["T"]}] for name in ("in", "out")}
        function, last = graph.library.function.add(signature={"name": f"f{number}", **args}), "in"
        for step, op in enumerate(body):
            node = function.node_def.add(name=f"n{step}", op=op.partition(" ")[0], input=[last])
            last = f"n{step}:{_complete(node, op, function)}:0"
        function.ret["out"] = last
    return graph


def _complete(node, op, function):
    """Gives the node its attributes, and returns the name of its output."""
    if op == "Neg":
        node.attr["T"].type = proto.DT_FLOAT
        return "y"
    if op.startswith("If"):
        node.input.append(node.input[0])
        node.attr["Tcond"].type = proto.DT_FLOAT
        for name in ("Tin", "Tout"):
            node.attr[name].list.type.append(proto.DT_FLOAT)
        _, node.attr["then_branch"].func.name, node.attr["else_branch"].func.name = op.split()
        return "output"
    return "out"


ONE = np.float32(1)


@case
def recursion(folder):
    run(folder, graph_of_functions(["f1"], ["f0"]), ONE)


@case
def recursion_in_a_branch(folder):
    run(folder, graph_of_functions(["If f0 f1"], ["Neg"]), ONE)


@case
def deep_calls(folder):
    run(folder, graph_of_functions(*([f"f{n + 1}"] for n in range(5000)), ["Neg"]), ONE)


@case
def calls_within_the_limit(folder):
    return run(folder, graph_of_functions(*([f"f{n + 1}"] for n in range(99)), ["Neg"]), ONE)


def nested_branches(depth):
    return graph_of_functions(*([f"If f{n + 1} f{depth + 1}"] for n in range(depth)), ["Neg"], [])


@case
def deep_branches(folder):
    run(folder, nested_branches(33), ONE)


@case
def branches_within_the_limit(folder):
    return run(folder, nested_branches(32), ONE)


@case
def doubling_calls(folder):
    run(folder, graph_of_functions(*(2 * [f"f{n + 1}"] for n in range(60)), ["Neg"]), ONE)


@case
def endless_instances(folder):
    """Each instance of a generic function calls another with a longer attribute."""
    graph = graph_of_functions(["f0"])
    function = graph.library.function[0]
    function.signature.attr.add(name="g", type="func", default_value={"i": 0})
    function.node_def[0].attr["g"].func.name = "f0"
    function.node_def[0].attr["g"].func.attr["g"].placeholder = "g"
    run(folder, graph, ONE)


def load_nested_text(folder, depth):
    nested = "attr { key: 'a' value { func { " * depth + "} } } " * depth
    (folder / "graph.pbtxt").write_text(f"node {{ name: 'y' op: 'NoOp' {nested} }}")
    jtf.load(folder)


@case
def deep_text(folder):
    load_nested_text(folder, 60)


@case
def text_deeper_than_the_stack(folder):
    load_nested_text(folder, 100_000)


@case
def deep_binary(folder):
    def field(number, content):
        return varint(number << 3 | 2) + varint(len(content)) + content

    entry = b""
    for _ in range(3000):
        entry = field(1, b"a") + field(2, field(10, field(2, entry)))
    (folder / "graph.pb").write_bytes(
        field(1, field(1, b"y") + field(2, b"NoOp") + field(5, entry))
    )
    jtf.load(folder)


def read_checkpoint(folder, entries):
    header = {b"": proto.BundleHeaderProto(num_shards=1)}
    index = {key: each.SerializeToString() for key, each in (header | entries).items()}
    (folder / "c.index").write_bytes(table.write_table(index))
    (folder / "c.data-00000-of-00001").write_bytes(bytes(1 << 20))
    return jtf.train.load_variable(folder / "c", "v")


def entry(count, **fields):
    return proto.BundleEntryProto(dtype=proto.DT_UINT8, shape=encode_shape([count]), **fields)


@case
def huge_variable(folder):
    read_checkpoint(folder, {b"v": entry(1 << 40, size=1 << 40)})


@case
def variable_beyond_its_shard(folder):
    read_checkpoint(folder, {b"v": entry(8 << 30, size=8 << 30)})


@case
def parts_that_share_their_bytes(folder):
    parts = [Part((8 << 30,), ((n << 20, 1 << 20),)) for n in range(8 << 10)]
    stored = entry(1 << 20, size=1 << 20, crc32c=masked_crc(bytes(1 << 20)))
    whole = entry(8 << 30, slices=[part.encode() for part in parts])
    read_checkpoint(folder, {b"v": whole} | {part.key(b"v"): stored for part in parts})


@case
def keys_that_repeat(folder):
    """Each of 60,000 keys shares the first one's megabyte."""
    size = 1 << 20
    block = b"\0" + varint(size) + b"\0" + bytes(size)
    block += b"".join(varint(size) + b"\x02\0" + n.to_bytes(2) for n in range(60_000))

    def closed(entries):
        entries += bytes(4) + (1).to_bytes(4, "little")
        return entries + b"\0" + masked_crc(entries, b"\0").to_bytes(4, "little")

    data = closed(block)
    handle = varint(0) + varint(len(data) - 5)
    index = closed(b"\0\0" + varint(len(handle)) + handle)
    handles = (b"\0\0" + varint(len(data)) + varint(len(index) - 5)).ljust(40, b"\0")
    (folder / "c.index").write_bytes(data + index + handles + table.write_table({})[-8:])
    jtf.train.load_checkpoint(folder / "c")


def zeros(head, mebibytes):
    """A gzip file of `head` and then zeros. Joining streams makes it quick to write."""
    return gzip.compress(head) + gzip.compress(bytes(1 << 20)) * mebibytes


@case
def huge_record(folder):
    (folder / "records").write_bytes(zeros(records._header(1 << 40), 4096))
    list(jtf.data.TFRecordDataset(folder / "records", "GZIP"))


def tar_header(**fields):
    info = tarfile.TarInfo("saved_model.pb")
    for name, value in fields.items():
        setattr(info, name, value)
    return info.tobuf(tarfile.PAX_FORMAT)


def load_archive(folder, data):
    (folder / "model.tar.gz").write_bytes(data)
    jtf.load(folder / "model.tar.gz")


@case
def huge_member(folder):
    load_archive(folder, zeros(tar_header(size=4 << 30), 4096))


@case
def huge_tar_header(folder):
    load_archive(folder, zeros(tar_header(size=4 << 30, type=tarfile.GNUTYPE_LONGNAME), 4096))


@case
def many_large_tar_headers(folder):
    member = tar_header(type=tarfile.DIRTYPE, pax_headers={"comment": "x" * 1_000_000})
    load_archive(folder, gzip.compress(member) * 2000)


@case
def huge_sparse_map(folder):
    sparse = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}
    head = tar_header(size=1 << 30, pax_headers=sparse) + b"9999999999\n"
    load_archive(folder, gzip.compress(head) + gzip.compress(b"1000\n" * 200_000) * 1000)


@case
def many_members(folder):
    load_archive(folder, gzip.compress(tar_header(type=tarfile.DIRTYPE) * 20_001))


@case
def zip_that_understates_its_size(folder):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("saved_model.pb", bytes(1 << 20))
        archive.filelist[0].file_size = 1
    load_archive(folder, data.getvalue())


def main(root, *names):
    jtf.function(lambda x: -x * x + x)(ONE)  # XLA starts its threads before the cap is set.
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + MEMORY_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    for name in names or CASES:
        (folder := Path(root, name)).mkdir()
        try:
            outcome = f"gives {CASES[name](folder)}"
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        print(json.dumps([name, outcome]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
