from specrun.kernels.compiler import toolkit


def test_headers_that_other_wheels_install_beside_the_compiler_are_not_used(tmp_path, monkeypatch):
    names = ["cublas_v2.h", "cusparse.h", "curand.h", "curand_kernel.h", "cuda_fp16.h"]
    for name in names:
        (tmp_path / name).touch()
    monkeypatch.setattr(toolkit, "include_folders", lambda: (tmp_path,))
    assert list(filter(toolkit.has_header.__wrapped__, names)) == ["curand_kernel.h", "cuda_fp16.h"]
