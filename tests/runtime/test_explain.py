"""`jtf.explain`, `jtf inspect --graph` and `jtf ops`."""

import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import jtf
from jtf.cli import main
from scripts.list_ops import page
from tests.compile.graph_defs import Graph
from tests.model_files import DIFFERENCE, write_graph

SVG = "{http://www.w3.org/2000/svg}"


def titles(svg):
    """The first line of each box."""
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return [g.find(f"{SVG}text").text for g in groups if g.find(f"{SVG}title") is not None]


def distinct(x):
    values, _ = jtf.unique(jtf.identity(jtf.abs(x, name="size")), name="distinct")
    return jtf.reduce_sum(values, name="total")


def test_it_says_where_each_node_runs_and_why():
    explanation = jtf.explain(distinct, np.float32([1, -1, 2]))
    assert [[node.op for node in part.nodes] for part in explanation.parts] == [
        ["Abs"], ["Unique"], ["Sum"],
    ]  # fmt: skip
    assert all(part.seconds > 0 and part.runs == 1 for part in explanation.parts)
    assert "3 ops: 2 clusters and 1 host op. A call takes" in str(explanation)
    rows = [line.split() for line in explanation.text(nodes=True).splitlines()]
    (row,) = [" ".join(row) for row in rows if row[:2] == ["distinct", "Unique"]]
    assert row.endswith("(host) host it has only a host kernel")
    assert any("Identity or NoOp" in phrase for phrase in explanation.rewrites)
    assert titles(explanation.svg())[:4] == ["input: x", "size", "distinct", "total"]
    assert "<details>" in explanation._repr_html_()


def test_specs_only_plan():
    calls = []
    function = jtf.function(lambda x: jtf.numpy_function(calls.append, [x], []), autograph=False)
    explanation = jtf.explain(function, jtf.TensorSpec([2]))
    assert (calls, explanation.host_ops[0].seconds) == ([], None)


def test_variables_are_put_back():
    count = jtf.Variable(5.0)
    assert jtf.explain(lambda x: count.assign_add(x), np.float32(1)).is_timed
    assert count.numpy() == 5


def test_it_looks_inside_a_loop_on_the_host():
    def loop(x):
        return jtf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, distinct(x) + y), (0, 0.0))

    explanation = jtf.explain(loop, np.float32([1, 2]))
    outer, inner = explanation.host_ops
    assert (inner.nodes[0].op, inner.within, inner.runs) == ("Unique", outer.nodes[0], 3)
    assert "(Unique)" in outer.reason


def test_a_dataset_explains_itself_and_other_things_are_refused():
    class Dataset:
        def explain(self):
            return "plan"

    assert jtf.explain(Dataset()) == "plan"
    with pytest.raises(TypeError, match="Expected a model"):
        jtf.explain(3)


@pytest.mark.parametrize("name", ["stage{0}/block{1}/op{2}", "op_{0}{1:02}{2:02}"])
def test_five_thousand_nodes_fold_into_a_few_boxes(name, tmp_path):
    g = Graph()
    last = g.add("x", "Placeholder")
    for index in np.ndindex(10, 20, 25):
        last = g.add(name.format(*index), "Neg", last)
    (tmp_path / "big.pb").write_bytes(g.proto.SerializeToString())
    explanation = jtf.explain(jtf.load(tmp_path / "big.pb"))
    boxes = titles(explanation.svg())
    assert 10 <= len(boxes) <= 42
    if "/" in name:
        assert boxes[1:-1] == [f"stage{n}/*" for n in range(10)]
        assert titles(explanation.svg(scope="stage3/")) == [f"block{n}/*" for n in range(20)]
    assert len(str(explanation).splitlines()) < 20


def test_names_are_text_and_never_markup(tmp_path):
    g = Graph()
    g.add("<script>&\"'", "Neg", g.add("x", "Placeholder"))
    (tmp_path / "odd.pb").write_bytes(g.proto.SerializeToString())
    explanation = jtf.explain(jtf.load(tmp_path / "odd.pb"))
    assert "<script>&\"'" in titles(explanation.svg())
    assert "<script>" not in explanation.html()


def test_without_the_layout_library_a_notebook_gets_text_and_a_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "grandalf", None)
    shown = jtf.explain(distinct, jtf.TensorSpec([3]))._repr_html_()
    assert "2 clusters" in shown
    assert "pip install grandalf" in shown


def test_inspect_draws_and_with_inputs_times(tmp_path, capsys):
    model, picture = str(write_graph(tmp_path, *DIFFERENCE)), tmp_path / "out.svg"
    assert main(["inspect", model, "--graph", str(picture)]) == 0
    assert titles(picture.read_text())[2:4] == ["gap", "squared"]
    assert "Not run" in capsys.readouterr().out
    assert main(["inspect", model, "a=3", "b=1", "--graph", str(tmp_path / "out.html")]) == 0
    assert "A call takes" in (tmp_path / "out.html").read_text()
    assert main(["inspect", model, "--graph", str(tmp_path / "out.png")]) == 1
    assert ".svg or .html" in capsys.readouterr().err


def test_ops_lists_support(capsys):
    assert main(["ops"]) == 0
    rows = {row[0]: row[1:] for row in map(str.split, capsys.readouterr().out.splitlines())}
    assert rows["MatMul"] == rows["While"] == ["yes", "rule"]
    assert rows["StringJoin"][0] == rows["Unique"][0] == "no"
    assert rows["Shape"] == ["yes", "stops"]
    assert "MatMul" in page()
