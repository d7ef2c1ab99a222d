"""The bound on what a file may make jtf allocate."""

from jtf.ops.declare import require

MAX_PIXELS = 2**27
"""The most pixels in one decoded file, over all of its frames."""


def require_size(height: int, width: int, frames: int = 1) -> None:
    """Checks the size that a header declares, before any pixel is decoded."""
    require(height > 0 and width > 0, f"the image is empty: {height} by {width} pixels")
    require(
        height * width * frames <= MAX_PIXELS,
        f"{frames} frame(s) of {height} by {width} exceed the limit of {MAX_PIXELS} pixels",
        "shrink or split the image",
    )
