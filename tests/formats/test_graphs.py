"""Graphs through the IR and back."""

import numpy as np
import pytest
from google.protobuf import text_format

import jtf
import jtf.ops
from jtf import proto
from jtf.formats.graphs.exporter import export_graph
from jtf.formats.graphs.importer import import_whole
from jtf.formats.models.messages import read_model
from tests.model_files import FIXTURES, node, placeholder, write_graph

GENERIC_FUNCTION = """library { function {
  signature {
    name: 'Twice' attr { name: 'T' type: 'type' }
    input_arg { name: 'x' type_attr: 'T' } output_arg { name: 'y' type_attr: 'T' }
  }
  node_def { name: 'sum' op: 'Add' input: ['x', 'x'] attr { key: 'T' value { placeholder: 'T' } } }
  ret { key: 'y' value: 'sum:z:0' }
} }
"""


def wiring(graph_def):
    return {
        each.name: (each.op, each.device, sorted(edge.removesuffix(":0") for edge in each.input))
        for each in graph_def.node
    }


@pytest.mark.parametrize("file", ["meta_graph/model-7.meta", "keras/saved_model.pb"])
def test_a_whole_graph_keeps_its_nodes_attributes_and_library(file):
    original = read_model(FIXTURES / file).meta_graph.graph_def
    again = export_graph(import_whole(original), original)
    assert wiring(again) == wiring(original)
    assert again.library == original.library
    attrs = {each.name: set(each.attr) for each in again.node}
    assert all(attrs[each.name] >= set(each.attr) for each in original.node)


def test_a_function_with_a_type_placeholder_is_called_by_its_name(tmp_path):
    path = write_graph(tmp_path, placeholder("x"), node("y", "Twice", "x"), GENERIC_FUNCTION)
    function = jtf.load(path).default_signature.function
    path.write_text(text_format.MessageToString(export_graph(function)))
    np.testing.assert_array_equal(jtf.load(path)([1, 2])["y:0"], np.float32([2, 4]), strict=True)


def test_an_op_that_jtf_lacks_survives():
    text = placeholder("x") + node("odd", "Frobnicate", "x") + node("y", "Neg", "odd:1", "^x")
    original = text_format.Parse(text, proto.GraphDef())
    assert wiring(export_graph(import_whole(original), original)) == wiring(original)
