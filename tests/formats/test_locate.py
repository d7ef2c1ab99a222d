import gc
import io
import shutil
import tarfile
import zipfile

import pytest

from jtf import errors
from jtf.formats.models import archives
from jtf.formats.models.locate import locate
from jtf.formats.models.messages import read_model
from tests.model_files import DIFFERENCE, FIXTURES, copy_of, write_graph


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ("objects", "objects/saved_model.pb"),
        ("objects/saved_model.pb", "objects/saved_model.pb"),
        ("meta_graph", "meta_graph/model-7.meta"),
        ("meta_graph/model-7", "meta_graph/model-7.meta"),
        ("meta_graph/model-7.index", "meta_graph/model-7.meta"),
    ],
)
def test_finds_the_file_with_the_graph(given, found):
    assert locate(FIXTURES / given).file == FIXTURES / found


def test_takes_the_highest_numbered_version(tmp_path):
    for version in ("9", "00010"):
        shutil.copytree(FIXTURES / "objects", tmp_path / version)
    assert locate(tmp_path).folder.name == "00010"


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_unpacks_an_archive_and_cleans_up(tmp_path, kind):
    location = locate(shutil.make_archive(tmp_path / "download", kind, FIXTURES, "tables"))
    folder = location.folder
    assert (folder / "assets" / "vocabulary.txt").is_file()
    del location
    gc.collect()
    assert not folder.parent.exists()


def tar_with(path, **fields):
    member = tarfile.TarInfo()
    for name, value in fields.items():
        setattr(member, name, value)
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(member, io.BytesIO(bytes(member.size)))
    return path


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    outside = tmp_path / "outside"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../" * 20 + str(outside), "x")
    absolute = tar_with(tmp_path / "b.tar.gz", name=str(outside))
    link = tar_with(tmp_path / "c.tar.gz", name="x", type=tarfile.SYMTYPE, linkname=str(outside))
    for path in (tmp_path / "a.zip", absolute, link):
        with pytest.raises(errors.PermissionDeniedError, match="unpack it yourself"):
            locate(path)
    assert not outside.exists()


def test_decompression_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    content = tar_with(tmp_path / "a.tar.gz", name="saved_model.pb", size=4 << 20)
    header = tar_with(tmp_path / "b.tar.gz", name="x", pax_headers={"comment": "x" * (2 << 20)})
    for path in (content, header):
        with pytest.raises(errors.ResourceExhaustedError, match="limit"):
            locate(path)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_that_is_cut_short(tmp_path, kind):
    path = tmp_path / shutil.make_archive(tmp_path / "download", kind, FIXTURES, "keras")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(errors.DataLossError, match="cannot unpack"):
        locate(path)


@pytest.mark.parametrize(
    ("name", "content", "error", "message"),
    [
        ("m.h5", b"", errors.InvalidArgumentError, "Keras.*\n.*export"),
        ("renamed.pb", b"\x89HDF\r\n", errors.InvalidArgumentError, "Keras"),
        ("m.keras", b"PK\x03\x04", errors.InvalidArgumentError, "Keras"),
        ("m.tflite", b"", errors.InvalidArgumentError, "LiteRT"),
        ("m.onnx", b"", errors.InvalidArgumentError, "ONNX Runtime"),
        ("m.pb", b"version https://git-lfs.github.com/spec/v1", errors.DataLossError, "lfs pull"),
        ("m.pb", b"", errors.DataLossError, "not a TensorFlow model"),
        ("m.pb", b"<!DOCTYPE html>", errors.DataLossError, "not a TensorFlow model"),
        ("m.pbtxt", b"node { nme: 'a' }", errors.DataLossError, "nme"),
        ("c.index", b"", errors.NotFoundError, "holds values but no graph"),
    ],
)
def test_names_the_mistake(tmp_path, name, content, error, message):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(error, match=message):
            read_model(locate(path).file)


def test_names_a_missing_or_ambiguous_model(tmp_path):
    with pytest.raises(errors.NotFoundError, match="there is no model at"):
        locate(tmp_path / "missing")
    with pytest.raises(errors.NotFoundError, match="holds no saved_model"):
        locate(tmp_path)
    copy_of("objects", tmp_path), copy_of("tables", tmp_path)
    with pytest.raises(errors.InvalidArgumentError, match="several models: objects, tables"):
        locate(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_from_windows(tmp_path, encoding):
    text = "# A comment.\n" + write_graph(tmp_path, *DIFFERENCE).read_text()
    (tmp_path / "graph.pb").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert len(read_model(tmp_path / "graph.pb").meta_graph.graph_def.node) == 4


@pytest.mark.parametrize(
    ("file", "kind"),
    [("meta_graph/model-7.meta", "MetaGraphDef"), ("objects/saved_model.pb", "SavedModel")],
)
def test_goes_by_contents_and_not_by_name(tmp_path, file, kind):
    assert read_model(shutil.copy(FIXTURES / file, tmp_path / "model.pb")).kind == kind


def test_tags_choose_a_meta_graph():
    file = FIXTURES / "tf1" / "saved_model.pb"
    assert "serving_default" in read_model(file).meta_graph.signature_def
    assert list(read_model(file, {"gpu", "eval"}).meta_graph.signature_def) == ["scale"]
    with pytest.raises(errors.NotFoundError, match=r"\['serve'\], \['eval', 'gpu'\]"):
        read_model(file, "eval")
