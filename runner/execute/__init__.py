"""Runs cases: one on a device (`case/`), many on workers (`workers/`, `dask/`), a suite (`suite/`)."""
