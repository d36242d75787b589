"""The scenes of the recording: every format, shape and mode, at ordinary and at awkward coordinates."""

from itertools import product

import numpy as np

from tests.images.scene import FORMATS, Scene, between, noise, rows

SHAPES = {"1d": (7,), "2d": (5, 6), "3d": (3, 5, 6), "a1d": (3, 7), "a2d": (3, 5, 6)}
PLACES = {"1d": "{%i0}", "2d": "{%i0, %i1}", "a1d": "{%i0, %i1}"}
OUT = "{%o0, %o1, %o2, %o3}"
ADDRESSING = [
    *({"address": address} for address in ("clamp", "border")),
    *({"address": address, "coords": "normalized"} for address in ("clamp", "border", "wrap", "mirror")),
]
LINEAR = {"filter": "linear"}
AWKWARD = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 1e-40, -1e-40, -1e-10, 70000.3, -70000.3, 3e9, -3e9, 1e30]
AWKWARD += [np.inf, -np.inf, np.nan]
SPECIAL = [0.0, -0.0, 1.0, -3.0, np.inf, -np.inf, np.nan, 1e-40, -1e-40, 2e-38, 3e38, -3e38, 1e-7, 65504.0]


def place(geometry):
    return f"[%image, {PLACES.get(geometry, '{%i0, %i1, %i2, %i3}')}]"


def fetch(geometry, kind="f32", coordinates="f32"):
    return f"tex.{geometry}.v4.{kind}.{coordinates} {OUT}, {place(geometry)}"


def texels(name, format, shape, channels=1):
    shape = (*shape, channels)
    if not format.startswith("f"):
        return noise(name, shape, FORMATS[format])
    scales = np.ldexp(1.0, noise(name + " scale", shape, np.int8) // 32)
    return (between(name, shape, -1, 1) * scales).astype(FORMATS[format])


def points(name, geometry, shape, settings, count, whole=False):
    """Coordinates in and around an array, x first, after the layer if it has layers."""
    layered = geometry.startswith("a")
    columns = [noise(name, count) % (shape[0] + 3) - 1] if layered else []
    for axis, size in enumerate(reversed(shape[1:] if layered else shape)):
        spots = between(f"{name} {axis}", count, -0.3 * size - 1, 1.3 * size + 1)
        spots[::4] = np.round(spots[::4] * 2) / 2
        spots[1::8] *= 3
        is_normalized = settings.get("coords") == "normalized" and not whole
        columns.append(np.floor(spots).astype(int) if whole else spots / size if is_normalized else spots)
    return columns


def texture(name, geometry, format, settings, count, channels=1, instruction=None, whole=False):
    shape = SHAPES[geometry]
    name = " ".join([name, geometry, f"{format}x{channels}", *settings.values()])
    is_float = format.startswith("f") or "read" in settings
    kind = "f32" if is_float else "u32" if format.startswith("u") else "s32"
    return Scene(
        name,
        instruction or fetch(geometry, kind, "s32" if whole else "f32"),
        texels(name, format, shape, channels),
        rows(*points(name, geometry, shape, settings, count, whole)),
        settings,
        layered=geometry.startswith("a"),
    )


def readings():
    """Each format with each way of reading it that CUDA allows."""
    for format in FORMATS:
        yield format, {}
        if format.startswith("f"):
            yield format, LINEAR
        elif not format.endswith("32"):
            yield format, {"read": "normalized"}
            yield format, {"read": "normalized"} | LINEAR


def formats():
    for (format, settings), channels, geometry in product(readings(), (1, 2, 4), SHAPES):
        address = {"address": "border"} if channels == 2 else {}
        yield texture(
            "format", geometry, format, settings | address, 40 if "filter" in settings else 8, channels
        )


def addressing():
    for geometry, settings, filter in product(SHAPES, ADDRESSING, ({}, LINEAR)):
        yield texture("address", geometry, "f32", settings | filter, 160)
    for settings, filter, size in product(ADDRESSING, ({}, LINEAR), (1, 7, 1000, 100_003)):
        name = " ".join([f"edge {size}", *(settings | filter).values()])
        near = (noise(name, 150) % (3 * size) - float(size) + noise(name, 150) % 512 / 512).astype(np.float32)
        near = (near / (size if "coords" in settings else 1)).astype(np.float32)
        near = (near.view(np.int32) + noise(name + " step", 150, np.int8) // 64).view(np.float32)
        ramp = np.arange(1, size + 1, dtype=np.float32).reshape(size, 1)
        yield Scene(name, fetch("1d"), ramp, rows(np.concatenate([AWKWARD, near])), settings | filter)


def special_values():
    for format, geometry, filter in product(("f16", "f32"), ("1d", "2d", "3d"), ({}, LINEAR)):
        name = " ".join(["special", geometry, format, *filter.values()])
        shape = {"1d": (200,), "2d": (12, 12), "3d": (6, 6, 6)}[geometry]
        with np.errstate(over="ignore"):
            data = np.array(SPECIAL, FORMATS[format])[noise(name, (*shape, 2)) % len(SPECIAL)]
        yield Scene(name, fetch(geometry), data, rows(*points(name, geometry, shape, {}, 200)), filter)
    for format in ("u8", "i8", "u16", "i16"):
        limits = np.iinfo(FORMATS[format])
        ends = np.array([limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max], FORMATS[format])
        data = ends[noise(format, (64, 2)) % len(ends)]
        for filter in ({}, LINEAR):
            name, settings = " ".join(["ends", format, *filter.values()]), {"read": "normalized"} | filter
            yield Scene(name, fetch("1d"), data, rows(between(name, 100, 0, 64)), settings)


def large_textures():
    """Each texel holds its own place, so a fetch shows how finely its coordinates were taken."""
    shapes = [(8192,), (8193,), (65536,), (65537,), (8193, 3), (3, 65537), (8193, 3, 3), (3, 8193, 3)]
    for shape in shapes:
        name, places, columns = f"large {shape}", np.zeros((*shape, 4), np.float32), []
        for axis, size in enumerate(reversed(shape)):
            places[..., axis] = np.indices(shape)[-1 - axis]
            edges = (noise(f"{name} {axis}", 100) % size / size).astype(np.float32)
            columns.append(edges + (noise(f"{name} step {axis}", 100) % 16 * 2.0**-25).astype(np.float32))
        yield Scene(name, fetch(f"{len(shape)}d"), places, rows(*columns), {"coords": "normalized"})


def rounding():
    """Sums of values of very different sizes, of the least sizes, and of any bits at all."""
    for geometry, kind in product(("2d", "3d"), ("wide", "tiny", "f16 bits", "f32 bits")):
        name, shape = f"rounding {geometry} {kind}", (9,) * int(geometry[0])
        powers = noise(name + " scale", (*shape, 4), np.int8)
        data = between(name, powers.shape, -1, 1) * 2.0 ** (
            powers // 8 if kind == "wide" else powers // 32 - 124
        )
        data = noise(name, powers.shape, FORMATS[kind[:3]]) if "bits" in kind else data.astype(np.float32)
        columns = [between(f"{name} {axis}", 1000, 0, 9) for axis in range(len(shape))]
        yield Scene(name, fetch(geometry), data, rows(*columns), LINEAR)


def other_fetches():
    for (format, settings), channels in product(readings(), (1, 2, 4)):
        if "filter" not in settings:
            scene = texture("buffer", "1d", format, settings, 16, channels, whole=True)
            yield Scene(scene.name, scene.instruction, scene.texels, scene.inputs, settings, over_buffer=True)
    for geometry, settings in product(list(SHAPES)[1:], ADDRESSING):
        yield texture("whole", geometry, "f32", settings | LINEAR, 24, whole=True)
    for geometry, settings in product(SHAPES, ({}, LINEAR)):
        steps = {"1d": "{%i4}", "2d": "{%i4, %i5}"}.get(geometry.lstrip("a"), "{%i4, %i5, %i6, %i7}")
        shift = {"1d": "{-2}", "2d": "{3, -1}"}.get(geometry.lstrip("a"), "{1, -2, 1, 0}")
        plain = f"{geometry}.v4.f32.f32 {OUT}, {place(geometry)}"
        forms = {
            "base": f"tex.base.{plain}",
            "level": f"tex.level.{plain}, 0f40200000",
            "grad": f"tex.grad.{plain}, {steps}, {steps}",
            "offset": f"tex.{plain}, {shift}",
            "half": f"tex.{geometry}.v4.f16.f32 {{%h0, %h1, %h2, %h3}}, {place(geometry)}",
            "halves": f"tex.{geometry}.v2.f16x2.f32 {{%o0, %o1}}, {place(geometry)}",
        }
        for form, instruction in forms.items():
            scene = texture(form, geometry, "f32", settings, 24, 4, instruction)
            scene.inputs[:, 4:] = between(scene.name, (24, 4), -4, 4).astype(np.float32).view(np.uint32)
            yield scene


def other_geometries():
    """A fetch of one planar geometry works on an array of another."""
    for asked, held in (
        ("1d", "2d"),
        ("1d", "a2d"),
        ("2d", "1d"),
        ("2d", "a2d"),
        ("a2d", "1d"),
        ("a2d", "2d"),
    ):
        array, fetching = (texture(f"{asked} on {held}", each, "f32", LINEAR, 24) for each in (held, asked))
        yield Scene(array.name, fetching.instruction, array.texels, fetching.inputs, LINEAR, array.layered)


def gathers():
    for geometry, settings, channel in product(("2d", "a2d"), ADDRESSING, "rg"):
        instruction = f"tld4.{channel}.{geometry}.v4.f32.f32 {OUT}, {place(geometry)}"
        yield texture(f"gather {channel}", geometry, "f32", settings, 40, 2, instruction)
    for (format, settings), (channel, channels) in product(
        readings(), (("b", 4), ("a", 4), ("g", 1), ("a", 1))
    ):
        instruction = f"tld4.{channel}.2d.v4.u32.f32 {OUT}, {place('2d')}"
        yield texture(f"gather {channel}", "2d", format, settings, 8, channels, instruction)


def queries():
    for geometry, opcode, query in product(SHAPES, ("txq", "suq"), ("width", "height", "depth")):
        yield texture(f"{opcode} {query}", geometry, "u16", {}, 1, 2, f"{opcode}.{query}.b32 %o0, [%image]")


def surface(name, instruction, geometry, format, channels, step, is_inside=False):
    """`step` is what one unit of x counts for: the bytes of the access, or 1 where it counts elements."""
    name = f"{name} {format}x{channels}"
    shape = (*SHAPES[geometry][:-1], 8)
    data = texels(name, format, shape, channels)
    width = max(1, 8 * data.itemsize * channels // step) if ".p." not in instruction else 8
    columns = points(name, geometry, (*shape[:-1], width), {}, 24, whole=True)
    sizes = (shape[0], width, *shape[-2:0:-1]) if geometry.startswith("a") else (width, *shape[-2::-1])
    if is_inside:
        columns = [column % size for column, size in zip(columns, sizes, strict=True)]
    columns[geometry.startswith("a")] *= step
    inputs = rows(*columns)
    inputs[:, 4:] = noise(name + " values", (24, 4))
    return Scene(name, instruction, data, inputs, layered=geometry.startswith("a"))


def surfaces():
    loaded, stored = {8: "h", 16: "h", 32: "o", 64: "d"}, {8: "s", 16: "s", 32: "i", 64: "w"}
    accesses = [(bits, lanes) for bits in (8, 16, 32, 64) for lanes in (1, 2, 4) if bits * lanes <= 128]
    forms = {*product(SHAPES, [(32, 1)], ("trap", "clamp", "zero")), *product(["2d"], accesses, ["clamp"])}
    for geometry, (bits, lanes), mode in forms:
        size = bits * lanes // 8
        fitting = (f"u{min(bits, 32)}", size * 8 // min(bits, 32))
        form = f"b.{geometry}{f'.v{lanes}' * (lanes > 1)}.b{bits}.{mode}"
        into = ", ".join(f"%{loaded[bits]}{lane}" for lane in range(lanes))
        source = ", ".join(f"%{stored[bits]}{lane + 4 * (bits == 32)}" for lane in range(lanes))
        for format, channels in {fitting, ("u8", 4) if geometry == "2d" else fitting}:
            rest = (geometry, format, channels, size, mode == "trap")
            yield surface(f"suld.{form}", f"suld.{form} {{{into}}}, {place(geometry)}", *rest)
            yield surface(f"sust.{form}", f"sust.{form} {place(geometry)}, {{{source}}}", *rest)


def surface_updates():
    updates = [f"{name}.{kind}" for name in ("add", "min", "max") for kind in ("u32", "s32")]
    updates += ["and.b32", "or.b32", "add.u64", "min.u64", "max.s64"]
    forms = [*product(["2d"], updates, ["trap"]), *product(("1d", "3d"), ["add.u32"], ("clamp", "zero"))]
    for geometry, update, mode in forms:
        operation, kind = update.split(".")
        form, is_wide = f"sured.b.{operation}.{geometry}.{kind}.{mode}", kind.endswith("64")
        instruction = f"{form} {place(geometry)}, {'%w0' if is_wide else '%i4'}"
        yield surface(form, instruction, geometry, "u32", 1 + is_wide, 8 if is_wide else 4, mode == "trap")
    for format, operation in product(("u32", "i32"), ("add", "min", "max", "and", "or")):
        form = f"sured.p.{operation}.2d.b32.zero"
        yield surface(form, f"{form} {place('2d')}, %i4", "2d", format, 1, 1)
    for format, channels, lanes in product(FORMATS, (1, 4), (1, 2, 4)):
        form = f"sust.p.2d{f'.v{lanes}' * (lanes > 1)}.b32.zero"
        source = ", ".join(f"%i{lane + 4}" for lane in range(lanes))
        scene = surface(form, f"{form} {place('2d')}, {{{source}}}", "2d", format, channels, 1)
        if format.startswith("f"):
            scene.inputs[::2, 4:] = texels(scene.name, "f32", (12,), 4).view(np.uint32)
        else:
            scene.inputs[::2, 4:] = noise(scene.name, (12, 4), np.int8).astype(np.uint32)
        yield scene


GROUPS = {
    group.__name__: group
    for group in (
        formats,
        addressing,
        special_values,
        large_textures,
        rounding,
        other_fetches,
        other_geometries,
        gathers,
        queries,
        surfaces,
        surface_updates,
    )
}
