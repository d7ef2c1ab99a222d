"""Synthetic handwriting: each digit is one pen stroke, shaken, slanted and speckled."""

import numpy as np

SIZE = 16

# Each pair of characters is a column (0 to 4) and a row (0 to 8) that the pen passes through.
_STROKES = (
    "10 30 42 46 38 18 06 02 10",
    "12 20 28",
    "02 10 30 42 34 08 48",
    "01 20 41 43 14 45 47 28 07",
    "38 30 05 45",
    "40 00 04 33 45 47 28 07",
    "30 11 04 07 28 47 45 24 05",
    "00 40 24 18",
    "24 02 10 30 42 06 18 38 46 24",
    "43 24 03 01 20 41 44 37 18",
)


def draw_digits(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Images with values from 0 to 1, and the digit in each."""
    random = np.random.default_rng(seed)
    digits = random.integers(10, size=count)
    images = np.stack([_draw(_STROKES[digit], random) for digit in digits])
    images += random.normal(0, 0.1, images.shape)
    return images.clip(0, 1).astype(np.float32), digits


def _draw(stroke: str, random: np.random.Generator) -> np.ndarray:
    # Points are complex numbers: the column, and the row as the imaginary part.
    points = np.array([complex(int(x) - 2, int(y) - 4) for x, y in map(tuple, stroke.split())])
    points += random.normal(0, 0.25, (len(points), 2)) @ [1, 1j]
    points = points.real * random.uniform(1.3, 2.1) + 1j * points.imag * random.uniform(1.1, 1.5)
    centre = (SIZE - 1) / 2 + random.uniform(-1.2, 1.2, 2)
    points = points * np.exp(1j * random.normal(0, 0.15)) + centre @ [1, 1j]
    pixels = (np.arange(SIZE) + 1j * np.arange(SIZE)[:, None])[..., None]
    starts, steps = points[:-1], np.diff(points)
    nearest = starts + ((pixels - starts) / steps).real.clip(0, 1) * steps
    return (random.uniform(1.1, 1.6) - abs(pixels - nearest).min(axis=-1)).clip(0, 1)
