"""A failure that one line would settle gives that line, and the spec passes once it is pasted in."""

import pytest

OPS = """
import torch

def last_argmax(x, dim):
    return x.amax(dim), x.shape[dim] - 1 - x.flip(dim).argmax(dim)

def first_argmax(x, dim):
    return x.amax(dim), x.argmax(dim)

def ignores_strides(x):
    return -x.as_strided(x.shape, [x.shape[1], 1])

def needs_alignment(x):
    assert x.contiguous().data_ptr() % 16 == 0
    return -x

class ReusesUpstream(torch.autograd.Function):
    forward = staticmethod(lambda context, x: -x)
    backward = staticmethod(lambda context, upstream: upstream.contiguous().neg_())

def reuses_upstream(x):
    return ReusesUpstream.apply(x)

def tanh_by_sigmoid(x):
    return 2 * torch.sigmoid(2 * x) - 1

def a_little_off(x):
    return -x * 1.0002

def gram(x):
    return x @ x.T

def gram_in_ten_bits(x):
    return gram(((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32))

def wrong(x):
    return -x.flip(0)
"""
USUAL = "dims: {B: 1..4, N: 1..9}\ncases: 32\ninputs: {x: {shape: [B, N]}%s}\n"
SPECS = {
    "last_argmax": "reference: ops.py:first_argmax\ndtype: int8\n" + USUAL % ", dim: {dim_of: x}",
    "ignores_strides": "reference: torch.neg\n" + USUAL % "",
    "needs_alignment": "reference: torch.neg\n" + USUAL % "",
    "reuses_upstream": "reference: torch.neg\ngrad: true\n" + USUAL % "",
    "tanh_by_sigmoid": "reference: torch.tanh\n" + USUAL % "",
    "a_little_off": "reference: torch.neg\n" + USUAL % "",
    "gram_in_ten_bits": "reference: ops.py:gram\nvalues: [normal, moderate]\n" + USUAL % "",
    "wrong": "reference: torch.neg\n" + USUAL % "",
}
REMEDIES = {
    "last_argmax": "outputs: [{}, {index_of: x, along: dim, ties: any}]",
    "ignores_strides": "layout: contiguous",
    "needs_alignment": "layout: contiguous",
    "reuses_upstream": "upstream: [{role: scratch}]",
    "tanh_by_sigmoid": "tolerance: {auto: true, atol: 2e-7}",
    "a_little_off": "tolerance: {auto: true, atol: 4e-4, rtol: 5e-4}",
    "gram_in_ten_bits": "allow_tf32: true",
}


def run(project, remedies):
    specs = [f"name: {name}\nop: ops.py:{name}\n{SPECS[name]}{line}\n" for name, line in remedies.items()]
    project.write({"ops.py": OPS, "ops.yaml": "---\n".join(specs)})
    return project.tspec("run", "ops.yaml")


@pytest.fixture(scope="module")
def failed(module_project):
    return run(module_project, dict.fromkeys(SPECS, ""))


@pytest.mark.parametrize("name", SPECS)
def test_the_failure_gives_its_line(failed, name):
    blocks = [block for block in failed.stdout.split("FAILED ") if block.startswith(f"{name}:")]
    lines = {
        line.split("settled by")[1].strip() for block in blocks for line in block.splitlines() if "settled by" in line
    }
    assert blocks and lines == ({REMEDIES[name]} if name in REMEDIES else set()), failed.stdout


def test_pasting_it_passes(project):
    outcome = run(project, REMEDIES)
    assert outcome.status == 0, outcome.output


def test_an_error_that_torchs_own_test_would_pass_is_called_imprecise(failed):
    assert failed.kinds("tanh_by_sigmoid") == {"imprecise"}
    assert "values" in failed.kinds("a_little_off")


def test_a_stated_tolerance_is_told_how_wide_it_must_be(project):
    line = run(project, {"a_little_off": "tolerance: 1e-6"}).stdout.split("settled by")[1].splitlines()[0].strip()
    assert line.startswith("tolerance: {atol: ")
    assert run(project, {"a_little_off": line}).status == 0


def test_nan_alone_does_not_pass_a_wrong_op(project):
    assert "values" in run(project, {"wrong": "values: nan"}).kinds("wrong")
