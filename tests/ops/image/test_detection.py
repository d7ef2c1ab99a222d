import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests, program

BOXES, SCORES = normal(300, 4), normal(300)
LIMITS = {"iou_threshold": f32(0.3), "score_threshold": f32(-0.5)}
MANY = np.random.RandomState(0).normal(size=(5000, 4)).astype(np.float32)
CLASS_SCORES = normal(2, 20, 3)
CROWD = np.random.RandomState(1).normal(size=(1, 9000, 2, 4)).astype(np.float32)
RANKS = f32(np.random.RandomState(2).permutation(18000).reshape(1, 9000, 2) / 18000)
IMAGES = normal(2, 6, 7, 3)
OUTLINES = normal(2, 12, 2).repeat(2, -1) * 0.3 + f32([0.1, 0.1, 0.8, 0.9])
OBJECTS = {"image_size": i32([60, 90, 3]), "bounding_boxes": f32([[[0.2, 0.1, 0.7, 0.5]]])}


def suppress(version, limit=40, boxes=BOXES, scores=SCORES, **rest):
    return Case(
        f"NonMaxSuppression{version}",
        boxes=boxes,
        scores=scores,
        max_output_size=i32(limit),
        **rest,
    )


def combined(boxes, per_class, total, floor, scores=CLASS_SCORES, **attrs):
    return Case(
        "CombinedNonMaxSuppression",
        boxes=boxes,
        scores=scores,
        max_output_size_per_class=i32(per_class),
        max_total_size=i32(total),
        iou_threshold=f32(0.2),
        score_threshold=f32(floor),
        **attrs,
    )


test_suppression = op_tests(
    {
        "v1": suppress("", iou_threshold=0.2),
        "v2 with ties": suppress("V2", scores=SCORES.round(), iou_threshold=f32(0.4)),
        "v3": suppress("V3", 500, **LIMITS),
        "v3 of many": suppress("V3", 500, normal(5000, 4), normal(5000).round(1), **LIMITS),
        "v3 of none": suppress("V3", 5, normal(0, 4), normal(0), **LIMITS),
        "overlap at the threshold": suppress(
            "V2", 2, f32([[0, 0, 1, 2], [0, 0, 1, 1]]), f32([2, 1]), iou_threshold=f32(0.5)
        ),
        "bad threshold": suppress("V2", iou_threshold=f32(1.5)),
        "bad scores": suppress("V3", scores=SCORES[:5], **LIMITS),
        "v4": suppress("V4", **LIMITS),
        "v4 padded": suppress("V4", 200, pad_to_max_output_size=True, **LIMITS),
        "v5 of many": suppress(
            "V5",
            9,
            MANY,
            MANY[:, 0].round(1),
            soft_nms_sigma=f32(0.5),
            pad_to_max_output_size=True,
            **LIMITS,
        ),
        "v4 of many alike": suppress(
            "V4",
            30,
            MANY,
            MANY[:, 0],
            pad_to_max_output_size=True,
            iou_threshold=f32(0),
            score_threshold=f32(-9),
        ),
        "v5 hard": suppress("V5", soft_nms_sigma=f32(0), **LIMITS),
        "v5 soft": suppress("V5", 400, BOXES[:30], SCORES[:30], soft_nms_sigma=f32(0.5), **LIMITS),
        "v5 padded": suppress("V5", soft_nms_sigma=f32(0.5), pad_to_max_output_size=True, **LIMITS),
        "overlaps": Case(
            "NonMaxSuppressionWithOverlaps",
            overlaps=normal(30, 30),
            scores=normal(30),
            max_output_size=i32(20),
            overlap_threshold=f32(1),
            score_threshold=f32(-1),
        ),
        "combined": combined(normal(2, 20, 1, 4), 3, 7, 0),
        "combined by class": combined(
            normal(2, 20, 3, 4), 4, 50, 1, pad_per_class=True, clip_boxes=False
        ),
        "combined below minus one": combined(normal(2, 20, 1, 4), 13, 40, -np.inf),
        "combined over several blocks": combined(CROWD[:, :, :1], 30, 50, 0, RANKS),
        "combined by class over several blocks": combined(CROWD, 9, 20, -np.inf, RANKS - 2),
        "combined with bad boxes": combined(normal(2, 20, 2, 4), 3, 7, 0),
    }
)

test_drawing = op_tests(
    {
        "usual colours": Case("DrawBoundingBoxes", images=IMAGES, boxes=OUTLINES),
        "gray": Case("DrawBoundingBoxes", images=IMAGES[..., :1], boxes=normal(2, 9, 4)),
        "given colours": Case(
            "DrawBoundingBoxesV2", images=IMAGES, boxes=OUTLINES, colors=normal(5, 4)
        ),
        "two channels": Case("DrawBoundingBoxes", images=IMAGES[..., :2], boxes=OUTLINES),
    }
)

test_distorted_box = op_tests(
    {
        "stateless": Case(
            "StatelessSampleDistortedBoundingBox",
            min_object_covered=f32(0.9),
            seed=i64([3, 4]),
            **OBJECTS,
        ),
        "impossible": Case(
            "StatelessSampleDistortedBoundingBox",
            min_object_covered=f32(1),
            seed=i32([1, 2]),
            area_range=[0.01, 0.02],
            **OBJECTS,
        ),
        "no boxes": Case(
            "StatelessSampleDistortedBoundingBox",
            image_size=i32([9, 9, 1]),
            bounding_boxes=normal(1, 0, 4),
            min_object_covered=f32(0.1),
            seed=i32([1, 2]),
        ),
    }
)


@program
def test_seeded_boxes_follow_their_stream(tf):
    tf.random.set_seed(1)
    first, second = tf.raw_ops.SampleDistortedBoundingBox, tf.raw_ops.SampleDistortedBoundingBoxV2
    return [
        [*first(seed=5, seed2=6, **OBJECTS), *second(min_object_covered=0.5, seed=7, **OBJECTS)]
        for _ in range(3)
    ]
