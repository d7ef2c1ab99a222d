"""What notebooks show."""

from xml.etree import ElementTree

import numpy as np
import pytest

import jtf as tf
from jtf.demo import MODEL

MARKUP = "<script>alert(1)</script>"


def parsed(thing):
    return ElementTree.fromstring(f"<html>{thing._repr_html_().replace('<br>', ' ')}</html>")


def text_of(thing):
    return " ".join(parsed(thing).itertext())


def test_a_model_lists_its_signatures_and_variables():
    model = tf.load(MODEL)
    for shown in (model, model.signatures["serving_default"]):
        assert "images: float32[?, 16, 16]" in text_of(shown)
        assert "digit: int64[?]" in text_of(shown)
    count = 3 * 3 * 12 + 12 + 3 * 3 * 12 * 24 + 24 + 384 * 10 + 10
    assert f"6, holding {count:,} values" in text_of(model)
    assert "dense/kernel float32[384, 10] trainable" in text_of(model)


def saved_with(tmp_path, change):
    saved = tf.proto.SavedModel.FromString((MODEL / "saved_model.pb").read_bytes())
    change(saved.meta_graphs[0].signature_def)
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    return tf.load(tmp_path, checkpoint=MODEL / "variables" / "variables")


def test_names_from_a_model_stay_text(tmp_path):
    def rename(signatures):
        usual = signatures["serving_default"]
        signatures[MARKUP].inputs[MARKUP].CopyFrom(usual.inputs["images"])
        signatures[MARKUP].outputs[MARKUP].CopyFrom(usual.outputs["digit"])

    model = saved_with(tmp_path, rename)
    variable = tf.Variable(tf.zeros(100))
    variable.cell.name = MARKUP
    dataset = tf.data.Dataset.from_tensors({MARKUP: 1})
    for shown in (model, model.signatures[MARKUP], variable, dataset):
        assert MARKUP in text_of(shown)
        assert parsed(shown).find(".//script") is None


def test_a_broken_signature_does_not_hide_the_others(tmp_path):
    def add(signatures):
        signatures["broken"].outputs["y"].name = "nowhere:0"

    model = saved_with(tmp_path, add)
    for text in (repr(model), text_of(model)):
        assert "cannot run" in text and "digit: int64[?]" in text


@pytest.mark.parametrize("kind", [tf.constant, tf.Variable])
def test_a_large_tensor_is_summarised(kind):
    values = np.array([*range(101), np.nan, np.inf, -np.inf], np.float32).reshape(8, 13)
    text = text_of(kind(values))
    assert "float32[8, 13]" in text
    assert "from 0 to 100, mean 50; 1 NaN; 2 infinite" in text


SUMMARIES = {
    "constant": (np.ones(99, np.float16), "from 1 to 1, mean 1"),
    "only NaN": (np.full(99, np.nan), "99 NaN"),
    "widest": (np.array([-1.5e308, 1.5e308] * 50), "from -1.5e+308 to 1.5e+308"),
    "all 64 bits": (np.array([0, 2**62 + 1] * 50), f"from 0 to {2**62 + 1}"),
    "bool": (np.arange(100) < 25, "from False to True, mean 0.25"),
    "bfloat16": (np.arange(101).astype(tf.bfloat16.as_numpy_dtype), "from 0 to 100, mean 50"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("values", "summary"), SUMMARIES.values(), ids=SUMMARIES)
def test_summaries(values, summary):
    assert summary in text_of(tf.constant(values))


def test_other_tensors_keep_tensorflows_text():
    strings, waves = tf.constant([MARKUP] * 100), tf.zeros(100, tf.complex64)
    for tensor in (tf.range(5), strings, waves, tf.Variable(1.0), tf.Variable(1.0).handle):
        assert tensor._repr_html_() is None
    with tf.Graph().as_default():
        assert tf.Variable(tf.zeros(100))._repr_html_() is None


def test_a_function_says_how_often_it_was_traced():
    @tf.function
    def scale(x, by=2):
        return x * by

    scale(tf.ones(1))
    assert repr(scale) == "<tf.function scale(x, by=2) with 1 trace(s)>"
