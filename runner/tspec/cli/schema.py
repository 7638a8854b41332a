import sys


def command() -> None:
    """Print the JSON Schema of specs."""
    sys.stdout.buffer.write(spec_schema())


def spec_schema() -> bytes:
    from importlib.resources import files

    return files("tspec.schemas").joinpath("spec.schema.json").read_bytes()
