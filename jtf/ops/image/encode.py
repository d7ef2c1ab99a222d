"""The ops that encode image files."""

from typing import Literal

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import HOST, dt, op, require, types
from jtf.ops.facts import scalar_shape
from jtf.ops.image.codecs import jpeg, png

_CHANNELS_OF_FORMAT = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}


@op("EncodeJpeg(image: uint8) -> contents: string", runs=HOST, infer_shapes=scalar_shape)
def encode_jpeg(
    image: np.ndarray,
    *,
    format: Literal["", "grayscale", "rgb"] = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: Literal["in", "cm"] = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: bytes = b"",
) -> np.ndarray:
    require(0 <= quality <= 100, f"quality {quality} is not in [0, 100]")
    require_rank(image, 3, "image")
    require(
        image.size > 0 and image.shape[2] in _CHANNELS_OF_FORMAT[format],
        f"an image of shape {list(image.shape)} cannot be encoded in JPEG format '{format}'",
    )
    contents = jpeg.encode(
        image,
        (density_unit, x_density, y_density),
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling else "4:4:4",
        xmp=xmp_metadata,
    )
    return np.array(contents, object)


@op(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string",
    runs=HOST,
    infer_shapes=scalar_shape,
)
def encode_jpeg_variable_quality(image: np.ndarray, quality: np.ndarray) -> np.ndarray:
    require_rank(quality, 0, "quality")
    return encode_jpeg(image, quality=int(quality))


@op(
    "EncodePng(image: T) -> contents: string",
    runs=HOST,
    T=types(dt.uint8, dt.uint16).default(dt.uint8),
    infer_shapes=lambda image: image.shape[:-3],
)
def encode_png(images: np.ndarray, *, compression: int = -1) -> np.ndarray:
    require(-1 <= compression <= 9, f"compression {compression} is not in [-1, 9]")
    require(
        images.ndim >= 3 and images.size > 0 and images.shape[-1] <= 4,
        f"an image of shape {list(images.shape)} cannot be encoded as PNG",
    )
    files = np.empty(images.shape[:-3], object)
    for index in np.ndindex(files.shape):
        files[index] = png.encode(images[index], compression)
    return files
