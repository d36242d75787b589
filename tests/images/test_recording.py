"""Each device must give, bit for bit, what a GPU gave when it was driven directly."""

import json

import numpy as np
import pytest

import specrun
from tests.images.record import RECORDING, scenes_of
from tests.images.scenes import GROUPS


def case_for(scene, want, folder):
    """A spec's case that runs a scene and expects these bytes. Its files go into a folder of its own."""
    folder.mkdir()
    channels = scene.texels.shape[-1]
    texels = scene.texels if channels > 1 else scene.texels[..., 0]
    np.save(folder / "texels.npy", texels)
    np.save(folder / "inputs.npy", scene.inputs)
    np.save(folder / "want.npy", want.view(texels.dtype if scene.writes else np.uint32))
    buffers = {
        "inputs": {"type": "u32", "file": str(folder / "inputs.npy")},
        "outputs": {"type": "u32", "shape": [len(scene.inputs), 4]},
    }
    source, arrays = {"file": str(folder / "texels.npy")}, {}
    if scene.over_buffer:
        buffers["image"] = {"type": scene.format + f"x{channels}" * (channels > 1), **source}
    else:
        arrays["image"] = {"format": scene.format, "channels": channels, "layered": scene.layered, **source}
    handle = {"surface": "image"} if scene.is_surface else {"texture": "image", **scene.settings}
    geometry = {"grid": len(scene.inputs) // scene.rounds, "block": 1}
    return {
        "name": scene.name,
        "modules": {"main": {"file": str(ptx_file(scene, folder.parent))}},
        "buffers": buffers,
        **({"arrays": arrays} if arrays else {}),
        "launches": [{"kernel": "scene", **geometry, "args": [handle, "inputs", "outputs", scene.rounds]}],
        "expect": {"image" if scene.writes else "outputs": {"file": str(folder / "want.npy"), "exact": True}},
    }


def ptx_file(scene, folder):
    path = folder / f"{''.join(filter(str.isalnum, scene.instruction))}.ptx"
    path.write_text(scene.ptx)
    return path


@pytest.mark.parametrize("group", GROUPS)
def test_a_device_matches_the_recording(tmp_path, write, device, group):
    scenes = scenes_of(group)
    sizes = [scene.texels.nbytes if scene.writes else 16 * len(scene.inputs) for scene in scenes]
    with np.load(RECORDING) as recording:
        *wants, rest = np.split(recording[group], np.cumsum(sizes))
    assert (wants[-1].size, rest.size) == (sizes[-1], 0), "the scenes have changed: record them again"
    cases = [case_for(*pair, tmp_path / str(at)) for at, pair in enumerate(zip(scenes, wants, strict=True))]
    results = specrun.apply([write("spec.yaml", json.dumps({"cases": cases}, indent=1))], device=device).cases
    assert [f"{result.id}: {result.findings[0].message}" for result in results if result.findings] == []
    assert [result.status for result in results] == ["passed"] * len(scenes)
