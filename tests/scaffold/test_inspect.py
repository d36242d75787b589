import pytest

pytestmark = pytest.mark.in_process

CODE = """
    #include <vector>
    struct Body { unsigned char id; float at[3]; };
    __constant__ double weights[4];
    __global__ void move(Body* bodies, const float* speeds, float time, unsigned n) {
      if (threadIdx.x < n) bodies[threadIdx.x].at[0] += speeds[threadIdx.x] * time;
    }
    template <typename T> __global__ void clear(T* y) { *y = VALUE; }
    int main() { std::vector<Body> bodies; }
    """


def rows(text):
    return [
        " | ".join(cell.strip() for cell in line.split("   ") if cell.strip()) for line in text.splitlines()
    ]


def test_it_lists_kernels_variables_and_structs_in_a_specs_words(write, command):
    write("bodies.cu", CODE)
    shown = command("inspect", "bodies.cu", "-DVALUE=0")
    assert shown.returncode == 0
    assert {
        "move  (bodies.cu:4)",
        "bodies | buffer of Body | input and output | Body*",
        "speeds | buffer of f32, read only | input | const float*",
        "time | f32 | float",
        "n | u32 | a length | unsigned int",
        "For example, clear<float>  (bodies.cu:7)",
        "weights | f64[4]",
        'Body: {id: u8, at: "f32[3]"}',
    } <= set(rows(shown.stdout))


def test_it_shows_one_instance_of_a_template(write, command):
    write("bodies.cu", CODE)
    shown = command("inspect", "bodies.cu", "clear<short>", "-D", "VALUE").stdout
    assert "y | buffer of i16 | output | short*" in rows(shown)
    assert "move" not in shown


def test_a_file_that_does_not_compile_or_exist_is_an_error(write, command):
    write("bodies.cu", CODE.replace("* time", "* tme"))
    for file, says in (("bodies.cu", "bodies.cu:5"), ("body.cu", "Did you mean `bodies.cu`?")):
        shown = command("inspect", file)
        assert (shown.returncode, says in shown.stderr, "Traceback" in shown.stderr) == (2, True, False)
