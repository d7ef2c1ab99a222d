"""Builds small GraphDefs for the tests of the public passes."""

from collections import defaultdict

import numpy as np

import jtf
from jtf.formats.attrs import encode_attr

GPU = "/job:worker/replica:0/task:0/device:GPU:0"
_DTYPE_OPS = ("Placeholder", "Const", "VarHandleOp", "ReadVariableOp", "AssignVariableOp")


class Graph:
    """Nodes are float32 unless they say otherwise."""

    def __init__(self):
        self.proto = jtf.proto.GraphDef(versions={"producer": 1000})

    def add(self, name, op, *inputs, device="", cluster=None, **attrs):
        if op not in ("NoOp", "LoopCond"):
            attrs.setdefault("dtype" if op in _DTYPE_OPS or "Variable" in op else "T", jtf.float32)
        if cluster:
            attrs["_XlaCluster"] = cluster
        encoded = {key: encode_attr(value) for key, value in attrs.items()}
        self.proto.node.add(name=name, op=op, input=inputs, device=device, attr=encoded)
        return name

    def const(self, name, value, *controls, **attrs):
        value = np.asarray(value)
        dtype = jtf.as_dtype(value.dtype)
        return self.add(name, "Const", *controls, value=value, dtype=dtype, **attrs)

    def variable(self, name, **attrs):
        return self.add(name, "VarHandleOp", shape=jtf.TensorShape([]), **attrs)

    def chain(self, prefix, source, length, op="Relu", **attrs):
        for index in range(length):
            source = self.add(f"{prefix}{index}", op, source, **attrs)
        return source

    def enter(self, name, source, **attrs):
        return self.add(name, "Enter", source, frame_name="loop", **attrs)


def clusters_of(graph_def):
    """The members of each cluster, as a set of sorted names joined by spaces."""
    members = defaultdict(list)
    for node in graph_def.node:
        if "_XlaCluster" in node.attr:
            members[node.attr["_XlaCluster"].s].append(node.name)
    return {" ".join(sorted(names)) for names in members.values()}


def by_name(graph_def):
    return {node.name: node for node in graph_def.node}


def loaded(graph_def, folder, inputs, outputs):
    path = folder / f"graph_{len(list(folder.iterdir()))}.pb"
    path.write_bytes(graph_def.SerializeToString())
    model = jtf.load(path, inputs=inputs, outputs=outputs)
    return lambda *args: [tensor.numpy() for tensor in model(*args).values()]
