"""Who may call the server, and which files it may touch."""

import json

import pytest

from tests.execute import specs


def refusal(answer):
    return answer["findings"][0]["title"]


@pytest.mark.parametrize(
    "path", ["/", "/static/app.js", "/api/suite", "/api/suite?key=wrong", "/?key=%C3%A9"]
)
def test_a_request_without_the_key_is_refused(ui, path):
    assert ui.send(path)[0] == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "other.invalid"}, 403),
        ({"Host": "localhost.other.invalid"}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_the_key_is_not_enough_under_another_name_or_origin(ui, headers, status):
    assert ui.send(ui.path("stop"), b"{}", headers)[0] == status


def test_nothing_outside_the_folder_is_listed_or_written(ui, put, write):
    outside = write("outside/secret.yaml", "# private words\nbufers: 1\n")
    write("outside/kernel.cu", specs.KERNELS)
    (ui.folder / "link").symlink_to(outside.parent)
    (ui.folder / "alias.yaml").symlink_to(outside)
    put("child.yaml", "extends: link/secret.yaml\n")
    specs.eventually(lambda: [each["spec"] for each in ui.get("suite")] == ["child.yaml"])
    assert ui.get("new/sources")["kernel_files"] == []
    assert "private words" not in json.dumps(ui.get("case", spec="child.yaml", id="child"))
    for path in (str(outside), "link/secret.yaml", "alias.yaml", "../secret.yaml"):
        assert "outside the folder" in refusal(ui.get("spec", spec=path))
        assert "outside the folder" in refusal(ui.post("spec/save", spec=path, text="", version=""))
        assert "outside the folder" in refusal(ui.post("run", device="cpu", specs=[path]))
    assert "outside the folder" in refusal(
        ui.post("new/preview", test={"file": "link/kernel.cu"})["kernel_problem"]
    )
    assert "cannot be the name" in refusal(
        ui.post("new/create", test={"name": "link/new", "template": "map"})
    )
    assert sorted(path.name for path in outside.parent.iterdir()) == ["kernel.cu", "secret.yaml"]


def test_uploads_are_limited_in_name_kind_and_size(ui):
    def upload(name, **headers):
        return json.loads(ui.send(ui.path("upload", name=name), b"x\n1\n", headers)[1])

    assert "cannot be the name" in refusal(upload("../a.csv"))
    assert "not a sheet" in refusal(upload("conftest.py"))
    assert "at most 100" in refusal(upload("a.csv", **{"Content-Length": str(101 << 20)}))
    assert (ui.folder / upload("a.csv")).read_bytes() == b"x\n1\n"
    assert len(list(ui.folder.rglob("*.csv"))) == 1


def test_a_spec_reads_only_the_folder_and_the_allowed_one(ui, put, write, readable):
    outside = write("private.csv", "x\n" + "271828\n" * 8)
    (readable / "public.csv").write_text("x\n" + "31.25\n" * 8)
    texts = {
        name: specs.PASSES.replace("formula: i", f"file: {file}, column: x")
        for name, file in (("private", outside), ("public", readable / "public.csv"))
    }
    specs.suite(put, **texts)
    ui.run()
    assert ui.statuses() == {"private": "error", "public": "passed"}, ui.get("suite")
    shown = {
        name: json.dumps(
            [ui.post(call, spec=f"{name}.yaml", text=text) for call in ("spec/check", "spec/files")]
            + [
                ui.get("case", spec=f"{name}.yaml", id=name),
                ui.get("rows", spec=f"{name}.yaml", id=name, table=0),
            ]
        )
        for name, text in texts.items()
    }
    assert "31.25" in shown["public"]
    assert "271828" not in shown["private"]
    assert shown["private"].count("is outside the folder") == 4


def test_a_pending_folder_is_reviewed_but_not_recorded_through_a_link(ui, put, command, tmp_path):
    golden = specs.PASSES.replace("{formula: x + 1}", "golden")
    folder = specs.suite(put, a=golden, b=golden)
    command("apply", folder, "--device", "cpu", "--pending", folder / "from-ci")
    (tmp_path / "outside").mkdir()
    (folder / "b.golden").symlink_to(tmp_path / "outside")
    first, second = ui.get("review")["items"]
    assert first["command"] == "specrun golden review a.yaml --from from-ci"
    assert "outside the folder" in refusal(ui.post("review/accept", names=[second["name"]]))
    assert ui.post("review/accept", names=[first["name"]]) is None
    assert [item["id"] for item in ui.get("review")["items"]] == ["b"]
    assert len(list(folder.glob("a.golden/*/*.npy"))) == 1
    assert list((tmp_path / "outside").iterdir()) == []
