import triton.language as tl

GAIN = tl.constexpr(1.0)
