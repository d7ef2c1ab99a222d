"""`tf.DeviceSpec`: a device's name, in parts."""

from dataclasses import dataclass, replace
from typing import Any, Self

from jtf.core.devices import DeviceName
from jtf.core.errors import InvalidArgumentError


@dataclass(frozen=True)
class DeviceSpec:
    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> Self:
        try:
            job, replica, task, kind, index = DeviceName.parse(spec)
        except InvalidArgumentError as error:
            raise ValueError(error.cause) from None
        numbers = [None if text is None else int(text) for text in (replica, task, index)]
        return cls(job, numbers[0], numbers[1], kind, numbers[2])

    def to_string(self) -> str:
        parts = DeviceName(*(None if part is None else str(part) for part in vars(self).values()))
        return str(parts._replace(type=parts.type and parts.type.upper()))

    def replace(self, **kwargs: Any) -> Self:
        return replace(self, **kwargs)

    def make_merged_spec(self, dev: "DeviceSpec") -> Self:
        return self.replace(**{key: part for key, part in vars(dev).items() if part is not None})


__all__ = ["DeviceSpec"]
