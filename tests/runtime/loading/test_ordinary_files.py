"""Models as people download and pass them: each loads, or the error says what to do."""

import errno
import gzip
import os
import shutil
import zipfile
from pathlib import Path

import pytest

import jtf
from jtf import errors
from jtf.formats.files import file_errors
from tests.model_files import DIFFERENCE, FIXTURES, copy_of, write_graph

LOADERS = pytest.mark.parametrize("load", [jtf.load, jtf.saved_model.load])
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 651\n"


def zipped_on_windows(folder):
    with zipfile.ZipFile(path := folder.with_suffix(".zip"), "w") as archive:
        for each in folder.rglob("*"):
            name = "\\".join(("model", *each.relative_to(folder).parts)) + "\\" * each.is_dir()
            archive.writestr(name, b"" if each.is_dir() else each.read_bytes())
    return path


def zipped_on_a_mac(folder):
    path = shutil.make_archive(folder, "zip", folder.parent, folder.name)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(f"__MACOSX/{folder.name}/._saved_model.pb", "")
    return path


def versions(folder):
    (root := folder.parent / "versions" / "9").mkdir(parents=True)
    return folder.rename(root.with_name("10")).parent


def linked(folder):
    (link := folder.with_name("latest")).symlink_to(folder)
    return link


FORMS = {
    "folder": lambda folder: folder,
    "saved_model.pb": lambda folder: folder / "saved_model.pb",
    "fingerprint.pb": lambda folder: folder / "fingerprint.pb",
    "url": lambda folder: f"file://{folder}",
    "tar": lambda folder: shutil.make_archive(folder, "tar", folder),
    "tar.gz": lambda folder: shutil.make_archive(folder, "gztar", folder),
    "tar.bz2": lambda folder: shutil.make_archive(folder, "bztar", folder),
    "tar.xz": lambda folder: shutil.make_archive(folder, "xztar", folder),
    "windows": zipped_on_windows,
    "mac": zipped_on_a_mac,
    "versions": versions,
    "link": linked,
}


@LOADERS
@pytest.mark.parametrize("form", FORMS)
def test_loads_with_its_variables_and_assets(tmp_path, load, form):
    folder = copy_of("tables", tmp_path / ".cache" / "mes modèles [2]")
    read = load(FORMS[form](folder)).signatures["read"]
    assert read()["output_0"].numpy() == (FIXTURES / "tables/assets/vocabulary.txt").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_files_from_windows(tmp_path, encoding):
    graph, state = (
        write_graph(tmp_path, *DIFFERENCE),
        copy_of("meta_graph", tmp_path) / "checkpoint",
    )
    for path in (graph, state):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert jtf.load(graph)(5.0, 2.0)["squared:0"].numpy() == 9
    assert Path(jtf.train.latest_checkpoint(state.parent)).name == "model-7"


@LOADERS
@pytest.mark.parametrize(
    "file",
    [
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
        "assets/vocabulary.txt",
    ],
)
def test_any_file_may_be_a_git_lfs_pointer(tmp_path, load, file):
    (copy_of("tables", tmp_path) / file).write_text(POINTER)
    with pytest.raises(errors.DataLossError, match=rf"(?s){file} is a Git LFS .*git lfs pull"):
        load(tmp_path)


@LOADERS
def test_a_part_of_the_model_is_missing(tmp_path, load):
    shutil.rmtree((folder := copy_of("tables", tmp_path)) / "variables")
    with pytest.raises(errors.NotFoundError, match="with the `variables` folder"):
        load(folder)
    (folder / "saved_model.pb").unlink()
    with pytest.raises(errors.NotFoundError, match=r"holds no saved_model\.pb"):
        load(folder)


def test_a_graph_that_is_compressed_alone(tmp_path):
    data = gzip.compress((FIXTURES / "tf1" / "saved_model.pb").read_bytes())
    (tmp_path / "graph.pb.gz").write_bytes(data)
    with pytest.raises(errors.DataLossError, match="decompress it"):
        jtf.load(tmp_path / "graph.pb.gz")


def test_keras_weights_in_place_of_a_checkpoint(tmp_path):
    (tmp_path / "model.weights.h5").write_bytes(b"\x89HDF\r\n" + bytes(100))
    with pytest.raises(errors.InvalidArgumentError, match="Keras"):
        jtf.train.load_checkpoint(tmp_path / "model.weights.h5")


def test_a_wrong_name_for_an_object_s_signature_gets_the_right_one():
    serve = jtf.saved_model.load(FIXTURES / "keras").signatures["serving_default"]
    with pytest.raises(TypeError, match=r"'x'.*dense_input"):
        serve(x=[[1.0, 2.0]])


@pytest.mark.parametrize(
    ("number", "error"),
    [
        (errno.EEXIST, errors.AlreadyExistsError),
        (errno.EPERM, errors.PermissionDeniedError),
        (errno.EROFS, errors.PermissionDeniedError),
        (errno.ENAMETOOLONG, errors.InvalidArgumentError),
    ],
)
def test_the_system_s_errors_have_tensorflow_s_classes(number, error):
    with pytest.raises(error, match=f"place: {os.strerror(number)}"), file_errors(Path("place")):
        raise OSError(number, os.strerror(number))
