import numpy as np

from tests.harness import Case, f32, i32, normal, op_tests, u8

IMAGES, GRADS = normal(2, 5, 7, 2), normal(2, 8, 3, 2)
SIZE = i32([8, 3])
GRIDS = {"legacy": {}, "corners": {"align_corners": True}, "centres": {"half_pixel_centers": True}}
PLACEMENT = {"scale": f32([1.7, 0.4]), "translation": f32([-1.5, 0.25])}
FILTERS = [
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "mitchellcubic",
]
WITH_INFINITY = f32([1, 2, 3, 4, 5, 6, 7, np.inf]).reshape(1, 1, 8, 1)

test_resize = op_tests(
    {
        f"{op} {name}": Case(op, images=IMAGES, size=SIZE, **grid).with_gradient()
        for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
        for name, grid in GRIDS.items()
    }
    | {
        "bytes": Case("ResizeBilinear", images=u8([[[[255], [0]]]]), size=i32([1, 5])),
        "few rows of many": Case("ResizeBilinear", images=normal(1, 90, 60, 1), size=i32([4, 7])),
        "same size": Case("ResizeBilinear", images=WITH_INFINITY, size=i32([1, 8])),
        "infinity stays local": Case("ResizeArea", images=WITH_INFINITY, size=i32([1, 3])),
        "no images": Case("ResizeBilinear", images=normal(0, 2, 2, 1), size=SIZE),
        "whole factor": Case("ResizeNearestNeighbor", images=u8([[[[1], [2]]]]), size=i32([2, 6])),
        "area": Case("ResizeArea", images=IMAGES, size=SIZE),
        "area corners": Case("ResizeArea", images=IMAGES, size=SIZE, align_corners=True),
        "area of many": Case("ResizeArea", images=normal(1, 70, 70, 1), size=i32([3, 2])),
        "zero size": Case("ResizeBilinear", images=IMAGES, size=i32([0, 2])),
        "two grids": Case(
            "ResizeBicubic", images=IMAGES, size=SIZE, align_corners=True, half_pixel_centers=True
        ),
        "bilinear backprop": Case("ResizeBilinearGrad", grads=GRADS, original_image=IMAGES),
        "bicubic backprop": Case("ResizeBicubicGrad", grads=GRADS, original_image=IMAGES),
        "nearest backprop": Case("ResizeNearestNeighborGrad", grads=GRADS, size=i32([3, 5])),
    }
)

test_scale_and_translate = op_tests(
    {
        name: Case("ScaleAndTranslate", images=IMAGES, size=SIZE, kernel_type=name, **PLACEMENT)
        for name in FILTERS
    }
    | {
        "aliased": Case(
            "ScaleAndTranslate", images=IMAGES, size=SIZE, antialias=False, **PLACEMENT
        ).with_gradient(in_jax=False),
        "backprop": Case("ScaleAndTranslateGrad", grads=GRADS, original_image=IMAGES, **PLACEMENT),
        "bad filter": Case(
            "ScaleAndTranslate", images=IMAGES, size=SIZE, kernel_type="x", **PLACEMENT
        ),
    }
)
