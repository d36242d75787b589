import struct
import zlib

import numpy as np
import pytest
from PIL import Image

COLOUR = np.random.default_rng(1).integers(0, 256, (3, 5, 3), np.uint8)
GREY = COLOUR[..., 0]


@pytest.mark.parametrize("name", ["a.tif", "a.tiff", "a.bmp", "a.png"])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_lossless_formats_give_their_pixels(name, pixels, tmp_path, numbers_of):
    Image.fromarray(pixels).save(tmp_path / name)
    assert np.array_equal(numbers_of(f"type: u8, file: {name}"), pixels)


def test_a_tiff_keeps_sixteen_bits_and_has_one_page(tmp_path, numbers_of, refusal_of):
    deep = Image.fromarray(GREY.astype(np.uint16) * 257)
    deep.save(tmp_path / "a.tif")
    assert np.array_equal(numbers_of("type: u16, file: a.tif"), GREY.astype(int) * 257)
    deep.save(tmp_path / "b.tif", save_all=True, append_images=[deep])
    assert "2 pages" in refusal_of("type: u16, file: b.tif")


def test_a_photograph_is_read_upright(tmp_path, numbers_of):
    sideways, exif = (
        Image.fromarray(np.repeat([[0] * 16 + [200] * 16], 16, axis=0).astype(np.uint8)),
        Image.Exif(),
    )
    exif[0x0112] = 6  # the left edge is the top
    sideways.save(tmp_path / "a.jpg", exif=exif, quality=100)
    pixels = numbers_of("type: u8, file: a.jpg")
    assert pixels.shape == (32, 16) and np.abs(pixels - np.repeat([0, 200], 16)[:, None]).max() <= 1


def test_a_grey_picture_saved_in_colour_is_explained(tmp_path, contents_of, numbers_of):
    Image.fromarray(GREY).convert("RGB").save(tmp_path / "a.png")
    recipe = contents_of("buffers: {x: {type: u8, file: a.png}}").dataset.items["x"].initial
    assert recipe.shape == (3, 5, 3) and "add `channels: 1`" in recipe.notes[0]
    assert np.array_equal(numbers_of("type: u8, file: a.png, channels: 1"), GREY)


def test_four_bits_a_pixel_are_read_as_stored(write, numbers_of):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 1, 4, 0, 0, 0, 0))
    write(
        "a.png",
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\x01\x7f")) + chunk(b"IEND", b""),
    )
    assert numbers_of("type: u8, file: a.png").tolist() == [[0, 1, 7, 15]]


def test_a_palette_gives_colours_or_for_one_channel_its_numbers(tmp_path, numbers_of):
    image = Image.fromarray(np.array([[0, 1], [1, 0]], np.uint8))
    image.putpalette([9, 8, 7, 200, 0, 0])
    image.save(tmp_path / "a.png")
    assert numbers_of("type: u8, file: a.png")[0].tolist() == [[9, 8, 7], [200, 0, 0]]
    assert numbers_of("type: u8, shape: [2, 2], file: a.png").tolist() == [[0, 1], [1, 0]]
