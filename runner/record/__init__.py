"""`specrun record`: `capture/` copies a running program's launches to a folder, and `specs/` makes specs."""
