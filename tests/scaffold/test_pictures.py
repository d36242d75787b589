import numpy as np
import pytest
from PIL import Image

import specrun
from specrun.results import Problem
from specrun.scaffold.data_files import DataFiles

XY = """int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return; int at = y * width + x;"""
COLOUR = np.random.default_rng(1).integers(0, 256, (19, 37, 3), np.uint8)
GREY = COLOUR[..., 0]
GREY_AS_COLOUR = np.repeat(GREY[..., None], 3, axis=2)


def kernel(source, result, body):
    return f"__global__ void k(const {source}* in, {result}* out, int width, int height) {{ {XY} {body} }}"


INVERT = kernel("unsigned char", "unsigned char", "out[at] = 255 - in[at];")
DRAFTS = {
    "grey": (INVERT, GREY, 255 - GREY),
    "grey saved as colour": (INVERT, GREY_AS_COLOUR, 255 - GREY_AS_COLOUR),
    "colour to grey": (
        kernel("unsigned char", "unsigned char", "out[at] = 255 - in[3 * at];"),
        COLOUR,
        255 - GREY,
    ),
    "vectors": (
        kernel(
            "uchar4",
            "uchar4",
            "uchar4 p = in[at]; out[at] = make_uchar4(255 - p.x, 255 - p.y, 255 - p.z, p.w);",
        ),
        COLOUR,
        255 - COLOUR,
    ),
    "floats": (kernel("float", "float", "out[at] = (255 - 255 * in[at]) / 255;"), GREY, 255 - GREY),
    "one length": (
        """__global__ void k(unsigned char* image, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) image[i] = 255 - image[i]; }""",
        COLOUR,
        255 - COLOUR,
    ),
}


@pytest.fixture
def picture(tmp_path):
    def picture(name, pixels):
        Image.fromarray(pixels).save(tmp_path / name)
        return tmp_path / name

    return picture


def status(spec, **options):
    (case,) = specrun.apply([spec], device="cpu", strict=True, **options).cases
    return case.status


@pytest.mark.parametrize(("code", "given", "expected"), DRAFTS.values(), ids=DRAFTS)
def test_a_draft_from_pictures_tells_right_from_wrong(code, given, expected, init, picture):
    spec = init(code, files=DataFiles(picture("in.png", given), answers=picture("out.png", expected)))
    assert status(spec) == "passed", spec.read_text()
    picture("out.png", expected ^ 8)
    assert status(spec) == "failed"


def test_without_a_second_picture_the_result_is_a_golden(init, picture, write):
    spec = init(INVERT, files=DataFiles(picture("in.jpg", GREY)))
    assert status(spec, update=True) == "passed"
    write("kernel.cu", INVERT.replace("255", "254"))
    assert status(spec) == "failed"


def test_a_template_takes_a_picture(init, picture):
    files = DataFiles(picture("in.bmp", GREY), answers=picture("out.tif", 255 - GREY))
    assert status(init(template="map", formula="255 - pixel", files=files)) == "passed"


@pytest.mark.parametrize("pixels", [GREY, COLOUR])
def test_a_stencil_gets_weights_that_fit_the_picture(init, picture, pixels):
    ramp = np.sort(pixels, axis=1)
    padded = np.concatenate([ramp[:, :1], ramp, ramp[:, -1:]], axis=1)
    files = DataFiles(picture("in.png", ramp), answers=picture("out.png", padded[:, 2:] - padded[:, :-2]))
    assert status(init(template="stencil", files=files)) == "passed"


def test_answers_of_another_size_are_marked_as_a_guess(init, picture):
    files = DataFiles(picture("in.png", GREY), answers=picture("out.png", GREY[:5]))
    assert "GUESS: The kernel changes the picture's size" in init(INVERT, files=files).read_text()


def test_a_jpeg_cannot_be_the_right_answer(init, picture):
    with pytest.raises(Problem, match="JPEG"):
        init(INVERT, files=DataFiles(picture("in.png", GREY), answers=picture("out.jpg", GREY)))
