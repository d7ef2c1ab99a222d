import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import jtf
from tests.harness import Case, i32, op_tests, program, strings, u8

PIXELS = np.random.RandomState(0).randint(0, 256, (21, 37, 3)).astype(np.uint8)
PICTURE = Image.fromarray(PIXELS)


def saved(image, format, **settings):
    file = io.BytesIO()
    image.save(file, format, **settings)
    return file.getvalue()


def png(kind, depth, width=5, height=3, interlaced=0, **chunks):
    """A file of arbitrary pixels, each row with another filter."""
    row_bytes = -(-width * {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[kind] * depth // 8)
    rows = PIXELS.reshape(21, -1)[:3, : row_bytes + 1].copy()
    rows[:, 0] = 0, 1, 4
    if interlaced:
        rows = PIXELS % 5
    header = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlaced)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows.tobytes()), "IEND": b""}
    named = (name.encode() + body for name, body in parts.items())
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(part) - 4).to_bytes(4) + part + zlib.crc32(part).to_bytes(4) for part in named
    )


def animation():
    frames = [Image.fromarray(PIXELS[:6, :8, 0] % 8, "P") for _ in range(3)]
    for number, frame in enumerate(frames):
        frame.putpalette(PIXELS[0, :8].tobytes())
        frame.paste(number, (2, 1, 5, 4))
    return saved(frames[0], "GIF", save_all=True, append_images=frames[1:], transparency=2)


def decode(op, contents, **attrs):
    return Case(op, contents=strings(contents), **attrs)


def cropped(contents, window, **attrs):
    return decode("DecodeAndCropJpeg", contents, crop_window=i32(window), **attrs)


JPEG, GIF, BMP = saved(PICTURE, "JPEG"), animation(), saved(PICTURE.crop((0, 0, 5, 3)), "BMP")
WEBP = saved(PICTURE.crop((0, 0, 5, 3)), "WEBP", lossless=True)
PALETTE = {"PLTE": PIXELS[0, :16].tobytes(), "tRNS": b"\x00\x80"}

test_jpeg = op_tests(
    {
        "fast": decode("DecodeJpeg", JPEG),
        "accurate": decode("DecodeJpeg", JPEG, dct_method="INTEGER_ACCURATE"),
        "plain upscaling": decode("DecodeJpeg", JPEG, fancy_upscaling=False),
        "shrunk and gray": decode("DecodeJpeg", JPEG, ratio=4, channels=1),
        "cmyk": decode("DecodeJpeg", saved(PICTURE.convert("CMYK"), "JPEG")),
        "four channels": decode("DecodeJpeg", JPEG, channels=4),
        "cut short": decode("DecodeJpeg", JPEG[:-20]),
        "end marker lost": decode("DecodeJpeg", JPEG[:-2], try_recover_truncated=True).comparing(
            lambda x: x[:15]
        ),
        "really a png": decode("DecodeJpeg", png(2, 8)),
        "crop": cropped(JPEG, [2, 3, 9, 6]),
        "crop between blocks": cropped(JPEG, [0, 16, 21, 16]),
        "crop of 4:2:2": cropped(saved(PICTURE, "JPEG", subsampling=1), [1, 8, 5, 4], ratio=2),
        "crop outside": cropped(JPEG, [20, 0, 2, 2]),
        "shape": decode("ExtractJpegShape", JPEG, output_type=jtf.int64),
    }
)

test_png = op_tests(
    {
        "two bits": decode("DecodePng", png(0, 2), channels=4),
        "gray and alpha": decode("DecodePng", png(4, 16), dtype=jtf.uint16),
        "sixteen bits": decode("DecodePng", png(6, 16), dtype=jtf.uint16),
        "interlaced": decode("DecodePng", png(2, 16, 9, 10, interlaced=1), dtype=jtf.uint16),
        "narrowed": decode("DecodePng", png(2, 16)),
        "widened": decode("DecodePng", png(6, 8), channels=3, dtype=jtf.uint16),
        "to gray": decode("DecodePng", png(2, 8), channels=1),
        "to gray in linear light": decode("DecodePng", png(2, 8, sRGB=b"\0"), channels=1),
        "palette": decode("DecodePng", png(3, 4, **PALETTE)),
        "palette to gray": decode("DecodePng", png(3, 4, **PALETTE), channels=1),
        "transparent colour": decode("DecodePng", png(0, 1, tRNS=b"\0\0"), channels=4),
        "cut short": decode("DecodePng", png(2, 8)[:-20]),
        "rows missing": decode("DecodePng", png(2, 8, height=9)),
    }
)

test_other_formats = op_tests(
    {
        "gif": decode("DecodeGif", GIF),
        "gif cut short": decode("DecodeGif", GIF[:-9]),
        "animation as png": decode("DecodePng", GIF),
        "first frame": decode("DecodeImage", GIF, expand_animations=False, dtype=jtf.float32),
        "bmp": decode("DecodeBmp", BMP, channels=4),
        "bmp widened": decode("DecodeImage", BMP, dtype=jtf.uint16),
        "bmp cut short": decode("DecodeBmp", BMP[:-1]),
        "webp": decode("DecodeWebP", WEBP),
        "webp cut short": decode("DecodeWebP", WEBP[:-9]),
        "unknown": decode("DecodeImage", b"not an image"),
    }
)

test_encoding = op_tests(
    {
        "jpeg": Case(
            "EncodeJpeg", image=PIXELS, quality=40, density_unit="cm", xmp_metadata="<x/>"
        ),
        "progressive": Case(
            "EncodeJpeg", image=PIXELS, progressive=True, chroma_downsampling=False
        ),
        "variable quality": Case(
            "EncodeJpegVariableQuality", images=PIXELS[..., :1], quality=i32(9)
        ),
        "wrong format": Case("EncodeJpeg", image=PIXELS, format="grayscale"),
        "png": Case("EncodePng", image=PIXELS).comparing(
            lambda file: np.asarray(Image.open(io.BytesIO(np.asarray(file, object).item())))
        ),
        "five channels": Case("EncodePng", image=u8([[[1] * 5]])),
    }
)


@program
def test_png_keeps_sixteen_bits_in_a_batch(tf):
    files = tf.raw_ops.EncodePng(image=tf.constant(PIXELS.reshape(3, 7, 37, 3), tf.uint16) * 251)
    return files.shape.as_list(), tf.raw_ops.DecodePng(contents=files[2], dtype=tf.uint16)


def test_declared_size_is_checked_before_decoding():
    with pytest.raises(jtf.errors.InvalidArgumentError, match="limit of 134217728 pixels"):
        jtf.image.decode_png(png(0, 1, width=20_000, height=20_000))
