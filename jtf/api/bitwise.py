"""Operations on the bits of integers: `tf.bitwise`."""

from jtf.api._shared.wrapping import binary, unary

bitwise_and = binary("bitwise_and", "BitwiseAnd")
bitwise_or = binary("bitwise_or", "BitwiseOr")
bitwise_xor = binary("bitwise_xor", "BitwiseXor")
left_shift = binary("left_shift", "LeftShift")
right_shift = binary("right_shift", "RightShift")
invert = unary("invert", "Invert")

__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"]
