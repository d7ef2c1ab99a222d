"""Devices and execution settings: `tf.config`."""

from typing import NamedTuple

import jax

from jtf.runtime.function import PolymorphicFunction


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


def _devices(device_type: str | None) -> list[tuple[str, int]]:
    accelerators = [device for device in jax.local_devices() if device.platform != "cpu"]
    found = [("CPU", 0), *((device.platform.upper(), i) for i, device in enumerate(accelerators))]
    return [pair for pair in found if device_type in (None, pair[0])]


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [PhysicalDevice(f"/physical_device:{k}:{i}", k) for k, i in _devices(device_type)]


get_visible_devices = list_physical_devices


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    return [LogicalDevice(f"/device:{kind}:{i}", kind) for kind, i in _devices(device_type)]


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Makes every `tf.function` call its Python function, which helps in debugging."""
    PolymorphicFunction.run_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    return PolymorphicFunction.run_eagerly


__all__ = [
    "LogicalDevice", "PhysicalDevice", "functions_run_eagerly", "get_visible_devices",
    "list_logical_devices", "list_physical_devices", "run_functions_eagerly",
]  # fmt: skip
