import itertools

import numpy as np

from tests.harness import Case, f32, normal, op_tests

COLORS = abs(normal(2, 3, 4, 3)) % 1
TIES = f32(list(itertools.product([-0.5, 0, 0.25, 1], repeat=3))).reshape(8, 8, 3)

test_ops = op_tests(
    {
        "to hsv": Case("RGBToHSV", images=COLORS).with_gradient(),
        "to hsv with ties": Case("RGBToHSV", images=TIES).with_gradient(),
        "to hsv in halves": Case("RGBToHSV", images=COLORS.astype(np.float16)),
        "from hsv": Case("HSVToRGB", images=COLORS).with_gradient(),
        "two channels": Case("HSVToRGB", images=normal(4, 2)),
        "hue": Case("AdjustHue", images=COLORS, delta=f32(-0.7)),
        "hue with ties": Case("AdjustHue", images=TIES, delta=f32(0.25)),
        "saturation": Case("AdjustSaturation", images=COLORS, scale=f32(1.6)),
        "saturation with ties": Case("AdjustSaturation", images=TIES, scale=f32(0.5)),
        "contrast": Case("AdjustContrastv2", images=COLORS, contrast_factor=f32(2)).with_gradient(),
        "contrast of a matrix": Case(
            "AdjustContrastv2", images=normal(2, 2), contrast_factor=f32(2)
        ),
    }
)
