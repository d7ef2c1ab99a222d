"""The kernels that a device can tune by giving their bodies another Convolver or Pooler.

for plain in CONVOLUTION_KERNELS:
    kernel(plain.op, "CPU", fixed={**plain.fixed, "convolver": TUNED}, T=FLOAT)(plain.body)
"""

from jtf.core.kernels import DEFAULT, Kernel
from jtf.core.registry import kernels_of, op_names
from jtf.ops.nn import convolution, fused, pooling  # noqa: F401  (they declare the ops)


def _kernels_taking(parameter: str) -> tuple[Kernel, ...]:
    every = (kernel for name in op_names() for kernel in kernels_of(name))
    return tuple(k for k in every if k.device_type == DEFAULT and parameter in k.fixed)


CONVOLUTION_KERNELS = _kernels_taking("convolver")
POOLING_KERNELS = _kernels_taking("pooler")
