import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from specrun.kernels import cache
from specrun.kernels.compile import clear_memory_cache, headers_read
from tests.kernels.compiling import compiled, refused, stored_by

MAIN = '#include "n.h"\nstruct P { half2* h; char c[2]; };\n__global__ void k(int* y, P p) { *y = N; }'
IN_A_NEW_PROCESS = """
import sys
from specrun.kernels.compile import compile_module
from specrun.kernels.module import ModuleSource
from specrun.results import Position
from specrun.target import cpu_target

source = ModuleSource("cuda", "__global__ void k(int* y) { *y = 7; }", Position("k.cu", 1))
print(compile_module(source, {"k": source.origin}, {}, cpu_target()).key)
print("specrun.kernels.compiler.nvrtc" in sys.modules or "specrun.kernels.cpp" in sys.modules)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPECRUN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def main(write):
    write("include/n.h", "#include <cuda_fp16.h>\n#define N 1")
    return write("main.cu", MAIN)


def compile_main(main):
    return compiled(main, include=(str(main.parent / "include"),))


def start_a_run():
    return subprocess.Popen([sys.executable, "-c", IN_A_NEW_PROCESS], stdout=subprocess.PIPE, text=True)


def test_the_disk_gives_back_the_same_module(main):
    first = compile_main(main)
    assert compile_main(main) is first
    clear_memory_cache()
    second = compile_main(main)
    assert second is not first
    assert vars(second) == vars(first)


@pytest.mark.parametrize("between", [clear_memory_cache, lambda: None], ids=["on disk", "in memory"])
@pytest.mark.parametrize("header", ["include/n.h", "n.h"], ids=["changed", "shadowed"])
def test_another_header_is_noticed(main, write, header, between):
    assert stored_by(compile_main(main)) == 1
    write(header, "#include <cuda_fp16.h>\n#define N 2")
    between()
    assert stored_by(compile_main(main)) == 2


def test_a_failed_compile_is_tried_again_once_its_header_appears(write):
    main = write("main.cu", '#include "n.cuh"\n__global__ void k(int* y) { *y = N; }')
    assert "n.cuh" in refused(main).title
    assert str(main.with_name("n.cuh")) in headers_read()
    write("n.cuh", "#define N 3")
    assert stored_by(compiled(main)) == 3


def test_two_runs_at_once_agree_and_a_third_needs_no_compiler():
    first, second = (run.communicate()[0].split() for run in [start_a_run(), start_a_run()])
    assert first[0] == second[0]
    assert "True" in (first[1], second[1])
    assert start_a_run().communicate()[0].split() == [first[0], "False"]


def test_threads_share_one_compile(main):
    with ThreadPoolExecutor(4) as threads:
        assert len({id(module.image) for module in threads.map(compile_main, [main] * 4)}) == 1


def test_a_damaged_entry_is_a_miss(folder):
    cache.store("things", "key", [b"first", b"", b"third"])
    assert cache.load("things", "key") == [b"first", b"", b"third"]
    whole = (folder / "things" / "key").read_bytes()
    for damaged in [*(whole[:size] for size in range(len(whole))), whole.replace(b"first", b"worst")]:
        (folder / "things" / "key").write_bytes(damaged)
        assert cache.load("things", "key") is None


def test_a_cache_that_cannot_be_written_does_no_harm(main, folder):
    folder.write_text("a file is in the folder's place")
    assert stored_by(compile_main(main)) == 1


def test_the_entries_that_were_used_longest_ago_make_room(monkeypatch, tmp_path, write):
    monkeypatch.setenv("SPECRUN_CACHE", str(tmp_path / "small"))
    monkeypatch.setenv("SPECRUN_CACHE_SIZE", "10KiB")
    foreign = write("small/modules/notes.txt", "x" * 20_000)
    keys = [cache.digest(str(number)) for number in range(30)]
    for number, key in enumerate(keys):
        cache.store("modules", key, [bytes(1000)])
        os.utime(foreign.with_name(key), (number, number))
        assert cache.load("modules", keys[0])
    assert sum(file.stat().st_size for file in foreign.parent.iterdir() if file != foreign) <= 10 << 10
    assert cache.load("modules", keys[-1]) and not cache.load("modules", keys[1]) and foreign.exists()
