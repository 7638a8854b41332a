"""What a user's backend can do is read from its source, which is never run."""

import pytest

from planning import plan
from tspec.spec.backends import EXPORTER, Capabilities, capabilities_of

SOURCE = """
raise SystemExit("planning ran this file")

def same(op, verbose=False): return op
def compiles(op): return torch.compile(op)
def exporter(module, examples): return module
def strided_exporter(module, examples): return module
strided_exporter.keeps_layouts = True
def dense(op): return op
dense.keeps_layouts = dense.gradients = False
def slow(op): return lower(op)
slow.exports = True
@decorate
def decorated(op): return op
"""
SPEC = "dims: {M: 1..9, N: 1..99}\ninputs: {x: {shape: [M, N]}}"


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("same", Capabilities()),
        ("compiles", Capabilities(exports=True)),
        ("exporter", EXPORTER),
        ("strided_exporter", EXPORTER._replace(keeps_layouts=True)),
        ("dense", Capabilities(keeps_layouts=False, gradients=False)),
        ("slow", Capabilities(exports=True)),
        ("decorated", Capabilities(exports=True)),
        ("absent", Capabilities(exports=True)),
    ],
)
def test_a_function_is_read(mine, name, expected):
    assert capabilities_of(f"{mine}:{name}") == expected


def test_a_package_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "some_chip").mkdir()
    for name in ("__init__.py", "testing.py"):
        (tmp_path / "some_chip" / name).write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    assert capabilities_of("some_chip.testing:exporter") == EXPORTER
    assert capabilities_of("some_chip.absent.too:exporter") == Capabilities(exports=True)


def test_a_wrapper_that_compiles_nothing_gets_the_cases_of_eager(mine):
    eager, wrapped = (plan(SPEC, backends=(backend,)) for backend in ("eager", f"{mine}:same"))
    assert len(eager) > 100
    assert [(c.dims, c.layouts, c.seed) for c in wrapped] == [(c.dims, c.layouts, c.seed) for c in eager]


@pytest.mark.parametrize("name", ["exporter", "dense"])
def test_no_case_has_a_layout_that_the_backend_would_drop(mine, name):
    assert {bool(case.layouts) for case in plan(SPEC, backends=(f"{mine}:{name}",))} == {False}
