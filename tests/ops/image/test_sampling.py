import numpy as np
import pytest

import jtf
from tests.harness import Case, f32, i32, normal, op_tests

IMAGES = normal(2, 7, 6, 2)
BOXES = {
    "boxes": f32([[0.1, 0.2, 0.8, 0.9], [0.9, 1.2, -0.2, 0.3], [0, 0, 1, 1]]),
    "box_ind": i32([1, 0, 1]),
}
GRADS = normal(3, 4, 3, 2)
# Whether the last sample of these is inside the image depends on how each step is rounded.
TO_THE_EDGE = f32([[start, start, 1, 1] for start in np.linspace(0, 0.9, 40)])
WARPS = f32([[0.9, 0.4, -3, -0.3, 1.1, 2, 0.01, 0.02], [2.5, 0, -9, 0, -3, 4.5, 0, 0]])


def crop(size, **changes):
    return Case("CropAndResize", image=IMAGES, crop_size=i32(size), **(BOXES | changes))


test_crop_and_resize = op_tests(
    {
        "bilinear": crop([4, 3], extrapolation_value=-2.0).with_gradient(),
        "nearest": crop([4, 3], method="nearest").with_gradient(),
        "one sample": crop([1, 1]).with_gradient(),
        "to the edge": crop(
            [8, 4], boxes=TO_THE_EDGE, box_ind=i32([0] * 40), extrapolation_value=9.0
        ),
        "no boxes": crop([2, 2], boxes=f32([]).reshape(0, 4), box_ind=i32([])),
        "bad index": crop([2, 2], box_ind=i32([0, 2, 0])),
        "not finite": crop([2, 2], boxes=f32([[0, 0, np.inf, 1]] * 3)),
        "to image": Case(
            "CropAndResizeGradImage",
            grads=GRADS,
            image_size=i32(IMAGES.shape),
            T=jtf.float64,
            **BOXES,
        ),
        "to boxes": Case("CropAndResizeGradBoxes", grads=GRADS, image=IMAGES, **BOXES),
    }
)


def warp(images=IMAGES, transforms=WARPS, **attrs):
    return Case(
        "ImageProjectiveTransformV3",
        images=images,
        transforms=transforms,
        output_shape=i32([5, 8]),
        fill_value=f32(3),
        **attrs,
    )


test_projective = op_tests(
    {
        f"{mode} {interpolation}": warp(fill_mode=mode, interpolation=interpolation)
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
        for interpolation in ("NEAREST", "BILINEAR")
    }
    | {
        "gradient": warp(transforms=WARPS[:1], interpolation="BILINEAR").with_gradient(),
        "bytes": warp(images=(abs(IMAGES) * 70).astype(np.uint8), interpolation="BILINEAR"),
        "horizon": warp(transforms=f32([[1, 0, 0, 0, 1, 0, -0.5, 0]]), interpolation="BILINEAR"),
        "bad transforms": warp(transforms=normal(3, 8), interpolation="NEAREST"),
        "v2": Case(
            "ImageProjectiveTransformV2",
            images=IMAGES,
            transforms=WARPS,
            output_shape=i32([3, 3]),
            interpolation="BILINEAR",
        ),
    }
)

test_glimpse = op_tests(
    {
        f"{op} {centered=} {normalized=}": Case(
            op,
            input=IMAGES,
            size=i32([3, 4]),
            offsets=f32([[0.3, -0.9], [-0.6, 0.7]]) * (1 if normalized else 4),
            centered=centered,
            normalized=normalized,
            uniform_noise=False,
            noise="zero",
        )
        for op in ("ExtractGlimpse", "ExtractGlimpseV2")
        for centered in (True, False)
        for normalized in (True, False)
    }
)


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_glimpse_noise_varies_within_the_image_range(noise):
    glimpse = jtf.image.extract_glimpse(IMAGES, [9, 9], [[5.0, 5.0]] * 2, noise=noise).numpy()
    for image, window in zip(IMAGES, glimpse):
        assert image.min() <= window.min() and window.max() <= image.max()
        assert window.std() > image.std() / 2
