from specrun.execute.dask.version import code_version


def test_installations_of_one_version_differ_if_their_code_does(write, tmp_path):
    for name, code in {"a": "x = 1", "b": "x = 1", "c": "x = 2"}.items():
        write(f"{name}/checks/rule.py", code)
    write("b/templates/scan.cu", "in a wheel")
    assert code_version(tmp_path / "a") == code_version(tmp_path / "b") != code_version(tmp_path / "c")
