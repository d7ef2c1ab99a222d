"""`tf.train`: checkpoints, moving averages, and the messages of TFRecord files."""

from jtf import proto
from jtf.api.train.averages import ExponentialMovingAverage
from jtf.api.train.checkpoint import Checkpoint, CheckpointOptions
from jtf.api.train.manager import CheckpointManager
from jtf.api.train.reading import (
    checkpoints_iterator,
    get_checkpoint_state,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)

BytesList, FloatList, Int64List = proto.BytesList, proto.FloatList, proto.Int64List
Feature, Features, Example = proto.Feature, proto.Features, proto.Example
FeatureList, FeatureLists = proto.FeatureList, proto.FeatureLists
SequenceExample = proto.SequenceExample

__all__ = [
    "BytesList", "Checkpoint", "CheckpointManager", "CheckpointOptions", "Example",
    "ExponentialMovingAverage", "Feature", "FeatureList", "FeatureLists", "Features", "FloatList",
    "Int64List", "SequenceExample", "checkpoints_iterator", "get_checkpoint_state",
    "latest_checkpoint", "list_variables", "load_checkpoint", "load_variable",
]  # fmt: skip
