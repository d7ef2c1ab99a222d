"""What the fuzzer feeds: each of our parsers, its seeds, and how to change an input for it.

Whatever the input, `run` must return or raise a class from `jtf.errors`. An input's first byte
chooses among a target's variants.
"""

import contextlib
import gzip
import shutil
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError

import jtf
from jtf import errors, proto
from jtf.compile.passes import prepared
from jtf.core import dtypes as dt
from jtf.core.graph import nested_nodes
from jtf.formats import records
from jtf.formats.checkpoints import reader, table
from jtf.formats.graphs.exporter import export_graph
from jtf.formats.graphs.importer import import_whole
from jtf.formats.models.messages import read_model
from jtf.formats.tensors import Allowance, decode_tensor, encode_tensor, list_values
from jtf.formats.wire import parse_binary, parse_text, varint
from jtf.runtime.loading.functions import RestoredFunction
from jtf.runtime.objects.restoration import Restoration
from tests.fuzzing.mutation import mutate_message
from tests.model_files import DIFFERENCE, FIXTURES, constant, node, placeholder

OWN_FIXTURES = FIXTURES.parent / "jtf" / "0.1.0"


class Target:
    def __init__(self, folder):
        self.folder = Path(folder)

    def seeds(self):
        raise NotImplementedError

    def parse(self, variant, data):
        raise NotImplementedError

    def changed(self, variant, data, generator):
        """The input with one part of its structure changed."""
        raise NotImplementedError

    def run(self, data):
        """Whether the input was accepted."""
        try:
            self.parse(data[0] if data else 0, data[1:])
        except errors.OpError:
            return False
        return True

    def mutated(self, data, generator):
        # Protobuf raises the last two for a string that an earlier change made invalid UTF-8.
        with contextlib.suppress(errors.OpError, DecodeError, IndexError, TypeError, ValueError):
            return data[:1] + self.changed(data[0], data[1:], generator)
        return data


def _changed_message(kind, data, generator):
    message = kind.FromString(data)
    for _ in range(generator.choice([1, 1, 2, 4])):
        mutate_message(message, generator)
    return message.SerializeToString(deterministic=True)


def _changed_bytes(data, generator):
    at = generator.randint(0, len(data))
    return data[:at] + generator.randbytes(generator.randrange(3)) + data[at + 1 :]


def _variant(number, data):
    return bytes([number]) + data


@contextlib.contextmanager
def _any_checksum():
    def matches(*parts):
        return mock.ANY

    with (
        mock.patch.object(table, "masked_crc", matches),
        mock.patch.object(reader, "masked_crc", matches),
        mock.patch.object(reader, "string_crcs", lambda *parts: (b"", mock.ANY)),
    ):
        yield


class CheckpointIndex(Target):
    """An index beside real shards, or a file in the old format. Every checksum passes."""

    FILES = (
        FIXTURES / "meta_graph" / "model-7.index",
        FIXTURES / "object_checkpoint" / "ckpt-1.index",
        OWN_FIXTURES / "checkpoints" / "ckpt-1.index",
        FIXTURES / "old_checkpoint" / "model-7-00000-of-00002",
    )

    def __init__(self, folder):
        super().__init__(folder)
        self.files = [
            shutil.copytree(file.parent, self.folder / str(number)) / file.name
            for number, file in enumerate(self.FILES)
        ]

    def seeds(self):
        plain = [_variant(number, file.read_bytes()) for number, file in enumerate(self.FILES)]
        return [*plain, _variant(0, self._compressed())]

    def _compressed(self):
        """A table whose one block, which holds the header, is a Snappy literal and a copy."""
        block = b"\x00\x00\x02\x08\x01" + bytes(4) + b"\x01\0\0\0"
        data = varint(len(block)) + b"\x14" + block[:6] + b"\x0a\x01\x00\x0c" + block[9:]
        index = b"\x00\x00\x02\x00" + varint(len(data)) + block[5:]
        handles = bytes([0, 0, len(data) + 5, len(index)]).ljust(40, b"\0")
        return data + b"\x01crc." + index + b"\x00crc." + handles + self.FILES[0].read_bytes()[-8:]

    def parse(self, variant, data):
        file = self.files[variant % len(self.files)]
        file.write_bytes(data)
        with _any_checksum():
            checkpoint = reader.open_checkpoint(str(file).removesuffix(".index").split("-000")[0])
            for name, stored in checkpoint.tensors.items():
                value = checkpoint.read(name)
                assert (value.shape, value.dtype) == (stored.shape, stored.dtype.numpy)
            if "_CHECKPOINTABLE_OBJECT_GRAPH" in checkpoint.tensors:
                Restoration(checkpoint, jtf.Module())

    def changed(self, variant, data, generator):
        with _any_checksum():
            entries = table.read_table(data)
        key = generator.choice(sorted(entries))
        kind = proto.BundleEntryProto if key else proto.BundleHeaderProto
        if self.files[variant % len(self.files)].suffix != ".index":
            kind = proto.SavedTensorSlices
        return table.write_table(entries | {key: _changed_message(kind, entries[key], generator)})


class Records(Target):
    """Variants: 0 to 2 are files as they are; 3 to 5 get true checksums and are then compressed."""

    PACKERS = (("", bytes), ("GZIP", lambda data: gzip.compress(data, mtime=0)))
    PACKERS += (("ZLIB", zlib.compress),)

    def seeds(self):
        example = proto.Example(features={"feature": {"a": {"int64_list": {"value": [1, 2]}}}})
        contents = [b"", example.SerializeToString(), b"abc", b"def", bytes(300)]
        file = b"".join(map(records.framed, contents))
        packed = [_variant(number, pack(file)) for number, (_, pack) in enumerate(self.PACKERS)]
        joined = _variant(1, 2 * packed[1][1:])
        return [*packed, joined, *(_variant(number, file) for number in (3, 4, 5))]

    def parse(self, variant, data):
        compression, pack = self.PACKERS[variant % 3]
        expected = None
        if variant % 6 >= 3:
            data, expected = self._with_checksums(data)
            data = pack(data)
        (path := self.folder / "records").write_bytes(data)
        found = []
        # Small chunks put their borders inside headers, records and checksums.
        with mock.patch("jtf.formats.compression.CHUNK_BYTES", 1 << (19 - variant // 6 % 16)):
            try:
                for some in records.read_records(path, compression):
                    found += some
            finally:
                assert expected in (None, found)

    def _with_checksums(self, data):
        """The file with its checksums put right, and the whole records that it then has."""
        fixed, contents = b"", []
        while len(data) >= 12:
            length = int.from_bytes(data[:8], "little")
            if len(data) < length + 16:
                return fixed + records._header(length) + data[12:], contents
            contents.append(data[12 : 12 + length])
            fixed, data = fixed + records.framed(contents[-1]), data[length + 16 :]
        return fixed + data, contents

    def changed(self, variant, data, generator):
        return _changed_bytes(data, generator)


class Tensors(Target):
    """A TensorProto, as a graph's constant and as the input of `parse_tensor`."""

    def seeds(self):
        for dtype in dt.EVERY_DTYPE:
            if dtype.is_numpy_compatible:
                array = np.full((2, 3), b"ab" if dtype is dt.string else 1, dtype.numpy)
                tensor = encode_tensor(array, dtype)
                yield _variant(0, tensor.SerializeToString())
                tensor.ClearField("tensor_content")
                list_values(tensor, array[0], dtype)
                yield _variant(0, tensor.SerializeToString())
        packed = proto.TensorProto(dtype=proto.DT_STRING, tensor_content=b"\x02ab")
        yield _variant(0, packed.SerializeToString())

    def parse(self, variant, data):
        tensor = parse_binary(proto.TensorProto, data, "the input")
        value, dtype = decode_tensor(tensor, Allowance(1 << 20)), dt.as_dtype(tensor.dtype)
        assert value.shape == tuple(dim.size for dim in tensor.tensor_shape.dim)
        assert value.dtype == dtype.numpy
        if value.size < 1000:
            again = decode_tensor(encode_tensor(value, dtype))
            assert str(again.reshape(-1).tolist()) == str(value.reshape(-1).tolist())
            assert jtf.io.parse_tensor(data, dtype).shape == value.shape

    def changed(self, variant, data, generator):
        return _changed_message(proto.TensorProto, data, generator)


def _build(signatures):
    """Goes as far as the first call would before it needs inputs."""
    for signature in signatures.values():
        str(signature)
        for _ in nested_nodes(prepared(signature.function).nodes):
            pass


class Graphs(Target):
    """A GraphDef. Variants: binary or text; loaded to run, or imported whole and written again."""

    def seeds(self):
        small = [
            DIFFERENCE,
            (constant("c", "tensor_shape { dim { size: 3 } } float_val: 1"), node("y", "Neg", "c")),
            (placeholder("x", "dim { size: -1 }"), node("y", "Unknown", "x", "^x")),
        ]
        graphs = [text_format.Parse("".join(nodes), proto.GraphDef()) for nodes in small]
        for graph in (*graphs, *_traced_graphs(), *_fixture_graphs()):
            for variant in range(4):
                if variant % 2 == 0 or graph.ByteSize() < 2500:
                    yield _variant(variant, self._encoded(variant, graph))

    def _encoded(self, variant, graph):
        if variant % 2:
            return text_format.MessageToString(graph, as_one_line=True).encode()
        return graph.SerializeToString(deterministic=True)

    def parse(self, variant, data):
        (path := self.folder / "graph.pb").write_bytes(data)
        if variant % 4 < 2:
            _build(jtf.load(path).signatures)
        else:
            graph = read_model(path).meta_graph.graph_def
            export_graph(import_whole(graph), graph)

    def changed(self, variant, data, generator):
        if variant % 2:
            data = parse_text(proto.GraphDef, data, "the input").SerializeToString()
        data = _changed_message(proto.GraphDef, data, generator)
        return self._encoded(variant, proto.GraphDef.FromString(data))


def _traced_graphs():
    double = jtf.function(lambda x: 2 * x)
    bodies = (
        lambda x: jtf.cond(x[0] > 0, lambda: double(x), lambda: -x),
        lambda x: jtf.while_loop(lambda y: y[0] < 9, lambda y: [y + x], [x])[0],
        lambda x: jtf.concat(jtf.split(x, 2)[::-1], 0),
    )
    for body in bodies:
        traced = jtf.function(body, autograph=False).get_concrete_function(jtf.TensorSpec([2]))
        yield export_graph(traced.function)
    frame = "attr { key: 'frame_name' value { s: 'loop' } } attr { key: 'T' value { type: 1 } }"
    two = "attr { key: 'N' value { i: 2 } } attr { key: 'T' value { type: 1 } }"
    loop = (
        placeholder("x"),
        node("enter", "Enter", "x", attrs=frame),
        node("merge", "Merge", "enter", "next", attrs=two),
        node("finite", "IsFinite", "merge"),
        node("goes_on", "LoopCond", "finite", attrs=""),
        node("switch", "Switch", "merge", "goes_on"),
        node("square", "Square", "switch:1"),
        node("next", "NextIteration", "square"),
        node("exit", "Exit", "switch"),
    )
    branches = (
        placeholder("x"),
        placeholder("p", dtype="DT_BOOL"),
        node("switch", "Switch", "x", "p"),
        node("negative", "Neg", "switch:1"),
        node("merge", "Merge", "switch", "negative", attrs=two),
    )
    yield from (text_format.Parse("".join(nodes), proto.GraphDef()) for nodes in (loop, branches))


def _fixture_graphs():
    for file in ("meta_graph/model-7.meta", "tables/saved_model.pb"):
        yield read_model(FIXTURES / file).meta_graph.graph_def


class SavedModels(Target):
    """A saved_model.pb beside real variables and assets. Odd variants load its objects."""

    FOLDERS = (FIXTURES / "tf1", FIXTURES / "tables", FIXTURES / "objects", OWN_FIXTURES / "model")

    def __init__(self, folder):
        super().__init__(folder)
        self.copies = [shutil.copytree(each, self.folder / each.name) for each in self.FOLDERS]

    def seeds(self):
        for number in range(2 * len(self.FOLDERS)):
            yield _variant(number, (self.FOLDERS[number // 2] / "saved_model.pb").read_bytes())

    def parse(self, variant, data):
        folder = self.copies[variant // 2 % len(self.copies)]
        (folder / "saved_model.pb").write_bytes(data)
        if variant % 2 == 0:
            _build(jtf.load(folder).signatures)
            return
        loaded = jtf.saved_model.load(folder)
        for member in getattr(loaded, "__dict__", {}).values():
            repr(member)
            if isinstance(member, RestoredFunction):
                member.concrete_functions()

    def changed(self, variant, data, generator):
        saved = proto.SavedModel.FromString(data)
        for _ in range(generator.choice([1, 1, 2, 4])):
            meta_graph = generator.choice(saved.meta_graphs)
            parts = [meta_graph, meta_graph.graph_def, meta_graph.object_graph_def]
            mutate_message(generator.choice(parts[: 2 + variant % 2]), generator)
        return saved.SerializeToString(deterministic=True)


TARGETS = {
    "checkpoint": CheckpointIndex,
    "records": Records,
    "tensor": Tensors,
    "graph": Graphs,
    "saved_model": SavedModels,
}
