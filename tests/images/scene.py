"""A scene: one texture or surface instruction, run on one array for many inputs."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

FORMATS = {
    **{"u8": np.uint8, "u16": np.uint16, "u32": np.uint32, "i8": np.int8, "i16": np.int16, "i32": np.int32},
    **{"f16": np.float16, "f32": np.float32},
}

# The instruction reads the eight input words %i, of which the last four are also in %s (16 bits each) and
# %w (64 bits each). It writes %o, %h (16 bits) or %d (64 bits), which are joined into four output words.
KERNEL = """
.version 8.1
.target sm_90
.address_size 64
.visible .entry scene(.param .u64 handle, .param .u64 inputs, .param .u64 outputs, .param .u32 rounds) {
  .reg .b32 %i<8>, %o<4>, %t<4>, %left;
  .reg .b16 %h<4>, %s<4>;
  .reg .b64 %image, %from, %to, %d<2>, %w<2>;
  .reg .pred %more;
  ld.param.u64 %image, [handle];
  ld.param.u64 %from, [inputs];
  ld.param.u64 %to, [outputs];
  ld.param.u32 %left, [rounds];
  mov.u32 %t0, %ctaid.x;
  mad.wide.u32 %from, %t0, 32, %from;
  mad.wide.u32 %to, %t0, 16, %to;
again:
  ld.global.v4.b32 {%i0, %i1, %i2, %i3}, [%from];
  ld.global.v4.b32 {%i4, %i5, %i6, %i7}, [%from+16];
  cvt.u16.u32 %s0, %i4; cvt.u16.u32 %s1, %i5; cvt.u16.u32 %s2, %i6; cvt.u16.u32 %s3, %i7;
  mov.b64 %w0, {%i4, %i5}; mov.b64 %w1, {%i6, %i7};
  mov.b32 %o0, 0; mov.b32 %o1, 0; mov.b32 %o2, 0; mov.b32 %o3, 0;
  mov.b16 %h0, 0; mov.b16 %h1, 0; mov.b16 %h2, 0; mov.b16 %h3, 0;
  mov.b64 %d0, 0; mov.b64 %d1, 0;
  INSTRUCTION;
  cvt.u32.u16 %t0, %h0; cvt.u32.u16 %t1, %h1; cvt.u32.u16 %t2, %h2; cvt.u32.u16 %t3, %h3;
  or.b32 %o0, %o0, %t0; or.b32 %o1, %o1, %t1; or.b32 %o2, %o2, %t2; or.b32 %o3, %o3, %t3;
  mov.b64 {%t0, %t1}, %d0; mov.b64 {%t2, %t3}, %d1;
  or.b32 %o0, %o0, %t0; or.b32 %o1, %o1, %t1; or.b32 %o2, %o2, %t2; or.b32 %o3, %o3, %t3;
  st.global.v4.b32 [%to], {%o0, %o1, %o2, %o3};
  add.u64 %from, %from, 32;
  add.u64 %to, %to, 16;
  sub.u32 %left, %left, 1;
  setp.ne.u32 %more, %left, 0;
  @%more bra again;
  ret;
}
"""


@dataclass(frozen=True, eq=False)
class Scene:
    """`texels` has a last axis for the channels, and `inputs` eight words in each row."""

    name: str
    instruction: str
    texels: np.ndarray
    inputs: np.ndarray
    settings: dict = field(default_factory=dict)
    layered: bool = False
    over_buffer: bool = False

    @property
    def format(self):
        return next(name for name, dtype in FORMATS.items() if dtype == self.texels.dtype)

    @property
    def is_surface(self):
        return self.instruction.startswith("su")

    @property
    def writes(self):
        return self.instruction.startswith(("sust", "sured"))

    @property
    def rounds(self):
        """Writes come from one thread, in order. Reads take a block each."""
        return len(self.inputs) if self.writes else 1

    @property
    def ptx(self):
        return KERNEL.replace("INSTRUCTION", self.instruction)


def noise(name, shape, dtype=np.uint32):
    """Bits that are the same with every version of NumPy."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(hashlib.shake_128(name.encode()).digest(size), dtype).reshape(shape).copy()


def between(name, shape, low, high):
    return low + noise(name, shape) / 2**32 * (high - low)


def rows(*columns):
    """Input rows from columns of floats or integers, padded with zeros."""
    words = np.zeros((max(np.size(column) for column in columns), 8), np.uint32)
    for place, column in enumerate(map(np.atleast_1d, columns)):
        is_float = column.dtype.kind == "f"
        words[:, place] = column.astype(np.float32).view(np.uint32) if is_float else column.astype(np.uint32)
    return words
