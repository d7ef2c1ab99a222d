"""Settings for a whole pipeline."""

import enum
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any


class AutoShardPolicy(enum.IntEnum):
    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


@dataclass(slots=True)
class OptimizationOptions:
    apply_default_optimizations: bool | None = None
    """False makes elements move one by one, with nothing fused or vectorised."""
    filter_fusion: bool | None = None
    filter_parallelization: bool | None = None
    inject_prefetch: bool | None = None
    map_and_batch_fusion: bool | None = None
    map_and_filter_fusion: bool | None = None
    map_fusion: bool | None = None
    map_parallelization: bool | None = None
    noop_elimination: bool | None = None
    parallel_batch: bool | None = None
    shuffle_and_repeat_fusion: bool | None = None


@dataclass(slots=True)
class AutotuneOptions:
    enabled: bool | None = None
    cpu_budget: int | None = None
    ram_budget: int | None = None


@dataclass(slots=True)
class ThreadingOptions:
    max_intra_op_parallelism: int | None = None
    private_threadpool_size: int | None = None


@dataclass(slots=True)
class DistributeOptions:
    auto_shard_policy: AutoShardPolicy | None = None
    num_devices: int | None = None


@dataclass(slots=True)
class Options:
    """Only `apply_default_optimizations` matters here. The rest tune TensorFlow's scheduler."""

    deterministic: bool | None = None
    experimental_deterministic: bool | None = None
    experimental_slack: bool | None = None
    experimental_warm_start: bool | None = None
    experimental_optimization: OptimizationOptions = field(default_factory=OptimizationOptions)
    experimental_distribute: DistributeOptions = field(default_factory=DistributeOptions)
    autotune: AutotuneOptions = field(default_factory=AutotuneOptions)
    threading: ThreadingOptions = field(default_factory=ThreadingOptions)

    def merge(self, options: "Options") -> "Options":
        """A copy, in which what `options` sets takes precedence."""
        return _merged(self, options)


def _merged(ours: Any, theirs: Any) -> Any:
    if not is_dataclass(ours):
        return ours if theirs is None else theirs
    names = (each.name for each in fields(ours))
    kind: Any = type(ours)
    return kind(*(_merged(getattr(ours, name), getattr(theirs, name)) for name in names))


def options_of(stage: Any) -> Options:
    options = Options()
    for each in stage.upstream("user_options"):
        options = options.merge(each)
    return options


def is_optimised(stage: Any) -> bool:
    return options_of(stage).experimental_optimization.apply_default_optimizations is not False
