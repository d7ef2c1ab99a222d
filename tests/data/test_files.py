"""Reading and writing files of records, lines and CSV rows."""

import gzip
import zlib

import numpy as np
import pytest

import jtf
from jtf.formats import compression
from tests.harness import program
from tests.pipelines import drained, outcome

RECORDS = [b"", b"one", bytes(range(256)) * 3, b"two", b"\0"]
COMPRESSORS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}


@pytest.fixture(params=[7, 1 << 19], ids=["small chunks", "large chunks"])
def chunks(request, monkeypatch):
    monkeypatch.setattr(compression, "CHUNK_BYTES", request.param)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(compression, "CHUNK_BYTES", 7)


def written(tf, path, records, kind=""):
    with tf.io.TFRecordWriter(str(path), kind) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def saved(folder, content, name="file"):
    (folder / name).write_bytes(content)
    return str(folder / name)


def until_error(dataset, kind, match):
    found = []
    with pytest.raises(kind, match=match):
        for element in dataset.as_numpy_iterator():
            found.append(element)
    return found


@program
def test_writer_gives_tensorflows_bytes(tf, tmp_path):
    found = []
    for kind, inflate in (("", bytes), ("GZIP", gzip.decompress), ("ZLIB", zlib.decompress)):
        written(tf, tmp_path / "file", RECORDS, kind)
        found.append(inflate((tmp_path / "file").read_bytes()))
    return found


@program
def test_reading_what_jtf_wrote(tf, tmp_path):
    found = [
        drained(tf.data.TFRecordDataset(written(jtf, tmp_path / "file", RECORDS, kind), kind))
        for kind in COMPRESSORS
    ]
    paths = [written(jtf, tmp_path / f"part{n}", RECORDS[n:]) for n in range(4)]
    names = tf.data.Dataset.list_files(str(tmp_path / "part*"), seed=1)
    parallel = tf.data.TFRecordDataset(paths, num_parallel_reads=3)
    return found, drained(parallel), drained(names.interleave(tf.data.TFRecordDataset, 2, 2))


@program
def test_parsing_examples(tf, tmp_path):
    def example(n):
        train = tf.train
        features = {"x": train.Feature(float_list=train.FloatList(value=[n, 0.5][: 2 - (n == 9)]))}
        features["ids"] = train.Feature(int64_list=train.Int64List(value=range(n % 3)))
        if n % 2:
            features["name"] = train.Feature(bytes_list=train.BytesList(value=[b"n%d" % n]))
        return train.Example(features=train.Features(feature=features)).SerializeToString()

    io = tf.io
    fixed = {
        "x": io.FixedLenFeature([2], tf.float32),
        "name": io.FixedLenFeature([], tf.string, ""),
    }
    records = tf.data.TFRecordDataset(written(tf, tmp_path / "file", map(example, range(14))))
    found = []
    for features in (
        fixed,
        {"ids": io.VarLenFeature(tf.int64), "name": io.RaggedFeature(tf.string)},
        {"ids": io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)},
    ):
        parsed = records.map(lambda record: io.parse_single_example(record, features))  # noqa: B023
        found += [outcome(parsed, 2), outcome(parsed.take(8).ragged_batch(4))]
    return found


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_damaged_records(kind, tmp_path, chunks):
    written(jtf, tmp_path / "file", RECORDS)
    whole, offset = (tmp_path / "file").read_bytes(), 16 + 19
    for at in (offset + 1, offset + 9, offset + 100, offset + 12 + 768):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for content, problem in ((flipped, "corrupted"), (whole[:at], "truncated")):
            dataset = jtf.data.TFRecordDataset(saved(tmp_path, COMPRESSORS[kind](content)), kind)
            message = f"file: {problem} record at offset {offset}"
            assert until_error(dataset, jtf.errors.DataLossError, message) == RECORDS[:2]


def test_damaged_compression(tmp_path, chunks):
    written(jtf, tmp_path / "file", RECORDS, "GZIP")
    whole = (tmp_path / "file").read_bytes()
    for content, problem in ((whole[:-4], "cut short"), (whole[:-8] + bytes(8), "damaged")):
        dataset = jtf.data.TFRecordDataset(saved(tmp_path, content), "GZIP")
        assert until_error(dataset, jtf.errors.DataLossError, problem) == RECORDS
    assert drained(jtf.data.TFRecordDataset(saved(tmp_path, whole * 2), "GZIP")) == RECORDS * 2


@pytest.mark.parametrize("actual", COMPRESSORS)
def test_wrong_compression_is_named(actual, tmp_path):
    path = written(jtf, tmp_path / "file", RECORDS, actual)
    for given in COMPRESSORS.keys() - {actual}:
        with pytest.raises(jtf.errors.DataLossError, match=f"pass compression_type='{actual}'"):
            drained(jtf.data.TFRecordDataset(path, given))


def test_ignoring_errors_goes_on_with_the_next_file(tmp_path):
    paths = [saved(tmp_path, b"not a record at all"), tmp_path / "missing"]
    paths.append(written(jtf, tmp_path / "good", RECORDS))
    assert drained(jtf.data.TFRecordDataset(paths).ignore_errors()) == RECORDS


@program
def test_lines_and_fixed_records(tf, tmp_path, small_chunks):
    found = []
    for text in (b"\xef\xbb\xbfa,b\r\n\r\nc\rd\n\nlast", b"", b"\n", b"a\n\r", b"\xff\0 \n"):
        for kind, compress in COMPRESSORS.items():
            found.append(drained(tf.data.TextLineDataset(saved(tmp_path, compress(text)), kind)))
    for size in (5, 6):
        for kind, compress in COMPRESSORS.items():
            path = saved(tmp_path, compress(bytes(range(32))))
            found.append(outcome(tf.data.FixedLengthRecordDataset(path, size, 9, 3, None, kind)))
    return found


@program
def test_csv(tf, tmp_path, small_chunks):
    def read(text, defaults, **options):
        return outcome(
            tf.data.experimental.CsvDataset(saved(tmp_path, text), defaults, **options), 3
        )

    return [
        read(b'a,b\r\n1,"x, ""y""\r\nz"\r\n,\r\n" 3",last', [8, "-"], header=True),
        read(b"1,a\r2,b\r", [tf.int64, tf.string]),
        read(b"1\n\n2\n", [9.5]),
        read(b'1;"a;NA\n', [0, "", 2.5], field_delim=";", use_quote_delim=False, na_value="NA"),
        read(b"1,2,3,4\n5,6,7\n8,9\n", [0, 0], select_cols=[0, 2]),
        read(b"1,2,3\n4,5\n", [0, 0], exclude_cols=[1]),
        read(b"1,2\n3\n4,5,6\n7,8\n\n", [0, 0]),
        read(b'1,a\nx,b\n,c\n2,d"e\n', [tf.int32, ""]),
        read(b'1,a\n2,"b\n', [0, ""]),
        read(b"", [0], header=True),
    ]


@program
def test_make_csv_dataset(tf, tmp_path):
    for part in range(2):
        rows = (f'{n},{n * 10**10},{n / 4},"s,{part}",{"" if n % 2 else n}' for n in range(7))
        saved(tmp_path, "\r\n".join(["a,b,c,d,e", *rows]).encode(), f"{part}.csv")
    make, pattern = tf.data.experimental.make_csv_dataset, str(tmp_path / "*.csv")
    return [
        list(make(pattern, 4, label_name="a", num_epochs=1, shuffle=False)),
        list(make(pattern, 3, select_columns=["d", 0], shuffle_seed=1).take(7)),
    ]


def test_a_bom_is_not_part_of_a_csv_file(tmp_path):
    path = saved(tmp_path, b'\xef\xbb\xbf"name",n\r\na,1')
    assert drained(jtf.data.CsvDataset(path, ["", ""])) == [(b"name", b"n"), (b"a", b"1")]
    (batch,) = drained(jtf.data.make_csv_dataset(path, 2, num_epochs=1))
    assert list(batch) == ["name", "n"]
    assert batch["n"].dtype == np.int32


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"x,y", "field 0"),
        (b",y", "field 0 is required"),
        (b"1,2,3", "needs 2 fields, but it has 3"),
        (b"", "the line is blank"),
        (b'1,a"b', "field 1 has a quote"),
        (b'1,"a"b', "field 1 goes on after its closing quote"),
        (b'1,"a', "never closed"),
    ],
)
def test_csv_errors_give_file_line_and_cause(line, cause, tmp_path, chunks):
    path = saved(tmp_path, b'1,"two\r\nlines"\r\n' + line + b"\r\n2,b\r\n")
    dataset = jtf.data.CsvDataset(path, [jtf.int32, ""])
    found = until_error(dataset, jtf.errors.InvalidArgumentError, f"file, line 3: .*{cause}")
    assert found == [(1, b"two\r\nlines")]


def test_csv_in_another_form_is_refused(tmp_path):
    for content, cause in (("a\n".encode("utf-16"), "UTF-16"), (gzip.compress(b"a\n"), "GZIP")):
        with pytest.raises(jtf.errors.OpError, match=cause):
            drained(jtf.data.CsvDataset(saved(tmp_path, content), [""]))
