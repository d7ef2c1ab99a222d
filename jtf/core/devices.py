"""Device names such as /job:worker/replica:0/task:1/device:GPU:0, whole or in part."""

import re
from typing import NamedTuple

from jtf.core.errors import InvalidArgumentError

_PART = re.compile(
    r"job:(?P<job>\w+)|replica:(?P<replica>\d+|\*)|task:(?P<task>\d+|\*)"
    r"|(?:device:(?P<type>\w+)|(?P<short>(?i:cpu|gpu|tpu)))(?::(?P<index>\d+|\*))?"
)


class DeviceName(NamedTuple):
    """A part that the name leaves open is None."""

    job: str | None = None
    replica: str | None = None
    task: str | None = None
    type: str | None = None
    ordinal: str | None = None

    @classmethod
    def parse(cls, text: str) -> "DeviceName":
        found: dict[str, str] = {}
        for part in filter(None, text.split("/")):
            if not (match := _PART.fullmatch(part)):
                raise InvalidArgumentError.because(
                    f"{text!r} is not a device name", "write it like /job:worker/device:GPU:0"
                )
            found |= {k: v for k, v in match.groupdict().items() if v not in (None, "*")}
        kind = found.get("type", found.get("short", "")).upper() or None
        job, replica, task, index = map(found.get, ("job", "replica", "task", "index"))
        return cls(job, replica, task, kind, index)

    def merged(self, other: "DeviceName") -> "DeviceName | None":
        """The name that satisfies both, or None if they disagree."""
        if any(a and b and a != b for a, b in zip(self, other)):
            return None
        return DeviceName(*(a or b for a, b in zip(self, other)))

    def __str__(self) -> str:
        task = "".join(f"/{key}:{value}" for key, value in zip(self._fields, self[:3]) if value)
        return task + (f"/device:{self.type}:{self.ordinal or '*'}" if self.type else "")
