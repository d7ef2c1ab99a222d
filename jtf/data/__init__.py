"""Input pipelines with the interface of `tf.data`, which vectorise themselves. See docs/data.md."""

from jtf.api import lacking
from jtf.data import experimental
from jtf.data.csv import CsvDataset, make_csv_dataset
from jtf.data.dataset import Dataset, DatasetSpec
from jtf.data.experimental import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, map_defun
from jtf.data.iterators import DatasetIterator as Iterator
from jtf.data.iterators import IteratorSpec, NumpyIterator
from jtf.data.options import Options, ThreadingOptions
from jtf.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset

__getattr__ = lacking("data")
__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "CsvDataset",
    "Dataset",
    "DatasetSpec",
    "FixedLengthRecordDataset",
    "Iterator",
    "IteratorSpec",
    "NumpyIterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "ThreadingOptions",
    "experimental",
    "make_csv_dataset",
    "map_defun",
]
