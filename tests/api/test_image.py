import numpy as np

from tests.harness import f32, normal, program

BATCH = abs(normal(2, 5, 8, 3)) % 1
IMAGE = BATCH[0]
BYTES = (IMAGE * 255).astype(np.uint8)
CORNERS = abs(normal(2, 40, 2))
BOXES, SCORES = np.concatenate([CORNERS, CORNERS + abs(normal(2, 40, 2))], -1), normal(2, 40)


def error_of(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    return "no error"


def geometry(tf, x):
    image = tf.image
    return [
        image.flip_left_right(x), image.flip_up_down(x), image.transpose(x),
        *(image.rot90(x, k) for k in (0, 1, 2, -1)),
        image.central_crop(x, 0.5), image.crop_to_bounding_box(x, 1, 2, 3, 4),
        image.pad_to_bounding_box(x, 1, 0, 7, 9), image.resize_with_crop_or_pad(x, 8, 5),
        image.resize_with_pad(x, 7, 7), image.resize(x, [4, 4], preserve_aspect_ratio=True),
        image.resize(x, [3, 4], antialias=True), image.per_image_standardization(x),
        image.rgb_to_grayscale(x), image.grayscale_to_rgb(x[..., :1]), image.total_variation(x),
    ]  # fmt: skip


@program(traced=True)
def test_geometry(tf):
    return [geometry(tf, tf.constant(x)) for x in (IMAGE, BATCH)]


@program
def test_geometry_with_unknown_sizes(tf):
    spec = tf.TensorSpec([None, None, 3])
    traced = tf.function(lambda x: geometry(tf, x)).get_concrete_function(spec)
    return traced(tf.constant(IMAGE)), [y.shape.as_list() for y in traced.structured_outputs]


@program
def test_turns_by_a_tensor(tf):
    turn = tf.function(lambda k: tf.image.rot90(IMAGE, k))
    return [turn(tf.constant(k)) for k in range(4)]


@program
def test_resize_methods(tf):
    methods = [name for name in sorted(vars(tf.image.ResizeMethod)) if name.isupper()]
    return {
        name: [
            tf.image.resize(BYTES, [3, 11], getattr(tf.image.ResizeMethod, name), antialias=flag)
            for flag in (False, True)
        ]
        for name in methods
    }


@program(traced=True)
def test_windows(tf):
    return [
        tf.image.crop_and_resize(BATCH, [[0.1, 0, 0.9, 1.2]], [1], [2, 3], extrapolation_value=5),
        tf.image.extract_glimpse(BATCH, [2, 3], [[0, 0.5], [-1, -1]], noise="zero"),
        tf.image.extract_patches(BATCH, [1, 2, 2, 1], [1, 2, 3, 1], [1, 1, 1, 1], "VALID"),
    ]


@program(traced=True)
def test_color(tf):
    image = tf.image
    pairs = [
        (BYTES, tf.float32),
        (BYTES, tf.int16),
        (BYTES, tf.int8),
        (IMAGE, tf.uint16),
        (IMAGE, tf.float64),
    ]
    return [
        *(image.convert_image_dtype(x, dtype) for x, dtype in pairs),
        image.convert_image_dtype(IMAGE * 3 - 1, tf.uint8, saturate=True),
        image.adjust_brightness(BYTES, 0.3), image.adjust_contrast(BYTES, 1.7),
        image.adjust_gamma(IMAGE, 0.5, 2), image.adjust_hue(IMAGE, 0.2),
        image.adjust_saturation(IMAGE, 0.4), image.adjust_jpeg_quality(IMAGE, 30),
        image.rgb_to_hsv(IMAGE), image.hsv_to_rgb(IMAGE), image.rgb_to_yiq(IMAGE),
        image.yiq_to_rgb(IMAGE), image.rgb_to_yuv(IMAGE), image.yuv_to_rgb(IMAGE),
        image.rgb_to_grayscale(BYTES),
    ]  # fmt: skip


AUGMENTATIONS = {
    "brightness": (IMAGE, 0.3), "contrast": (IMAGE, 0.5, 2), "hue": (IMAGE, 0.2),
    "saturation": (IMAGE, 0.5, 2), "jpeg_quality": (BYTES, 20, 80), "crop": (IMAGE, [2, 3, 3]),
    "flip_left_right": (IMAGE,), "flip_up_down": (BATCH,),
}  # fmt: skip


@program
def test_augmentation(tf):
    tf.random.set_seed(3)
    results = []
    for seed in (1, 2):
        for name, args in AUGMENTATIONS.items():
            results.append(getattr(tf.image, f"random_{name}")(*args, seed=seed))
            results.append(getattr(tf.image, f"stateless_random_{name}")(*args, seed=[seed, 5]))
    objects = [40, 50, 3], f32([[[0.1, 0.2, 0.6, 0.9]]])
    results += tf.image.sample_distorted_bounding_box(*objects, seed=4)
    results += tf.image.stateless_sample_distorted_bounding_box(*objects, [1, 2], max_attempts=9)
    return results


@program(traced=True)
def test_detection(tf):
    image, one = tf.image, (tf.constant(BOXES[0]), SCORES[0])
    return [
        image.non_max_suppression(*one, 9, 0.1),
        *image.non_max_suppression_with_scores(*one, 9, score_threshold=0.1, soft_nms_sigma=0.3),
        image.non_max_suppression_overlaps(normal(40, 40), SCORES[0], 9),
        *image.combined_non_max_suppression(BOXES[:, :, None], SCORES[..., None], 4, 6),
        *image.non_max_suppression_padded(tf.constant(BOXES), SCORES, 25, 0.1, 0.0, True),
        *image.non_max_suppression_padded(one[0][:, ::-1] - 1, SCORES[0], 25, 0.2),
        *image.non_max_suppression_padded(*one, 5, 0.1, sorted_input=True),
        image.draw_bounding_boxes(BATCH, BOXES[:, :2] / 3, None),
        image.draw_bounding_boxes(BATCH, BOXES[:, :2] / 3, [[1.0, 2.0, 3.0]]),
    ]


@program
def test_measures(tf):
    a = tf.constant(abs(normal(2, 13, 11, 2)) % 1)
    b, small = a + normal(2, 13, 11, 2) / 9, {"filter_size": 3, "filter_sigma": 0.8}
    return [
        tf.image.psnr(a, b, 1.0), tf.image.psnr(tf.constant(BYTES), BYTES // 2, 255),
        tf.image.ssim(a, b, 1.0), tf.image.ssim(a[0], b, 1.0, return_index_map=True, **small),
        tf.image.ssim_multiscale(a, b, 1.0, [0.3, 0.3, 0.4], **small),
        *tf.image.image_gradients(a), tf.image.sobel_edges(a),
    ]  # fmt: skip


@program(traced=True)
def test_files(tf):
    jpeg, png = tf.image.encode_jpeg(BYTES, quality=70, x_density=72), tf.image.encode_png(BYTES)
    return [
        jpeg, tf.image.is_jpeg([jpeg, png]), tf.image.extract_jpeg_shape(jpeg),
        tf.image.decode_jpeg(jpeg, 1), tf.image.decode_and_crop_jpeg(jpeg, [1, 2, 3, 3]),
        tf.image.decode_png(png, 4), tf.image.decode_gif(png),
        tf.image.decode_image(png, dtype=tf.float64),
    ]  # fmt: skip


@program
def test_bad_arguments(tf):
    image = tf.image
    return [
        error_of(image.resize, IMAGE[0], [2, 2]),
        error_of(image.resize, IMAGE, [2.5, 2]),
        error_of(image.resize, IMAGE, [2, 2], "sharp"),
        error_of(image.crop_to_bounding_box, IMAGE, 3, 0, 3, 1),
        error_of(image.crop_to_bounding_box, IMAGE, tf.constant(3), 0, 3, 1),
        error_of(image.pad_to_bounding_box, IMAGE, 0, 0, 4, 9),
        error_of(image.central_crop, IMAGE, 0.0),
        error_of(image.flip_up_down, IMAGE[:0]),
        error_of(image.adjust_hue, IMAGE, 2.0),
        error_of(image.random_contrast, IMAGE, 2, 1),
        error_of(image.random_crop, IMAGE, [9, 9, 3]),
        error_of(image.grayscale_to_rgb, tf.constant(IMAGE)),
        error_of(image.convert_image_dtype, IMAGE, tf.bool),
        error_of(image.ssim, IMAGE, IMAGE, 1.0),
    ]
