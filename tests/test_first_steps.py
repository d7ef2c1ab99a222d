"""What newcomers try first either works, or says what to do."""

import json

import jax
import numpy as np
import pytest

import jtf as tf
from jtf.cli import main
from jtf.demo import MODEL
from jtf.errors import InvalidArgumentError, NotFoundError

SPECS = [tf.TensorSpec([None, 1], name="x"), tf.TensorSpec([None, 1], name="y")]
ONE = np.ones((1, 1), np.float32)


class Several(tf.Module):
    def __init__(self):
        self.w = tf.Variable(2.0, name="w")

    @tf.function(input_signature=SPECS)
    def mix(self, x, y):
        return {"z": x * self.w + y}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), SPECS[0]])
    def count(self, text, x):
        return {"n": tf.cast(tf.strings.length(text), tf.float32) + x[:, 0]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("models"), Several()
    usual = {"count": model.count, "serving_default": model.mix}
    tf.saved_model.save(model, folder / "usual", usual)
    tf.saved_model.save(model, folder / "no default", {"count": model.count, "mix": model.mix})
    tf.saved_model.save(model, folder / "no signatures", {})
    return folder


def test_a_dict_of_inputs(saved):
    model, inputs = tf.load(saved / "usual"), {"x": ONE, "y": 3 * ONE}
    fn, params = tf.to_jax(model)
    assert model(inputs)["z"].numpy() == fn(params, inputs)[0]["z"] == 5
    with pytest.raises(InvalidArgumentError, match="no input named 'typo'"):
        model({"typo": ONE})


@pytest.mark.parametrize("load", [tf.load, tf.saved_model.load])
def test_either_loader_gives_its_default_signature(saved, load):
    fn, params = tf.to_jax(load(saved / "usual"))
    assert fn(params, x=ONE, y=ONE)[0]["z"] == 3
    assert tf.explain(load(saved / "usual")).name == "serving_default"
    for use in (tf.to_jax, tf.explain):
        with pytest.raises(NotFoundError, match=r"choose one of \['count', 'mix'\]"):
            use(load(saved / "no default"))
        with pytest.raises(NotFoundError, match="one of its methods"):
            use(load(saved / "no signatures"))


def test_mistakes_with_jax(saved):
    with pytest.raises(TypeError, match=r"jtf\.load\(path\)"):
        tf.to_jax(saved / "usual")
    model = tf.load(saved / "usual")
    with pytest.raises(TypeError, match=r"fn\(params, inputs\)"):
        tf.to_jax(model)[0](ONE, ONE)
    with pytest.raises(InvalidArgumentError, match=r"remedy: .*to_jax"):
        jax.jit(lambda x: model(x=x, y=x))(ONE)


def test_a_tensor_inside_a_function_is_said_to_be_there():
    with pytest.raises(NotFoundError, match="'Relu' is inside function"):
        tf.load(MODEL, outputs=["Relu:0"])


def test_habits_from_keras_and_tf1(saved):
    with pytest.raises(AttributeError, match=r"'predict'\. Call it"):
        _ = tf.load(saved / "usual").predict
    for name, hint in (("Session", "compat.v1"), ("optimizers", "Optax"), ("losses", "Keras 3")):
        with pytest.raises(AttributeError, match=hint):
            getattr(tf, name)


def test_the_command_takes_bare_text_and_numbers(saved, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run = ["run", str(saved / "usual"), "-s", "count", "x=10", "-o", "out.json"]
    for text, length in (("très cher", 10), ("123", 3), ("", 0)):
        assert main([*run, f"text={text}"]) == 0
        assert json.loads((tmp_path / "out.json").read_text()) == {"n": [10 + length]}
    (tmp_path / "photo.jpg").touch()
    assert main([*run, "text=photo.jpg"]) == 1
    assert "@FILE" in capsys.readouterr().err


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"jtf {tf.__version__}\n"
