"""`specrun schema`."""


def schema() -> None:
    """Print the JSON Schema of a spec, with which editors complete and check one."""
    from specrun.spec.schema import schema_text

    print(schema_text(), end="")
