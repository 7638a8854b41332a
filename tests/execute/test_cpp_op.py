"""A write past what a C++ kernel allocates is the op's fault in every case, and never breaks the heap."""

import subprocess
from pathlib import Path

import torch

SOURCE = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

at::Tensor negate(const at::Tensor& input, int64_t lanes) {
  auto x = input.contiguous();
  auto result = at::empty(x.sizes(), x.options());
  for (int64_t i = 0; i < (x.numel() + lanes - 1) / lanes * lanes; i++)
    result.data_ptr<float>()[i] = i < x.numel() ? -x.data_ptr<float>()[i] : 0;
  return result;
}

TORCH_LIBRARY(tail, library) { library.def("negate(Tensor x, int lanes) -> Tensor"); }
TORCH_LIBRARY_IMPL(tail, CPU, library) { library.impl("negate", negate); }
"""
LOADER = "import pathlib, torch\ntorch.ops.load_library(pathlib.Path(__file__).with_name('libtail.so'))\n"
SPEC = """
name: lanes_%d
import: loader.py
op: torch.ops.tail.negate
reference: {op: torch.neg, takes: [x]}
dims: {N: 1..64}
inputs: {x: {shape: [N]}, lanes: %d}
cases: 24
"""


def test_only_the_kernel_with_an_unmasked_tail_fails(project):
    project.write({"tail.cpp": SOURCE, "loader.py": LOADER, "tail.yaml": "---".join(SPEC % (n, n) for n in (1, 8))})
    home = Path(torch.__file__).parent
    flags = [f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lc10", "-ltorch_cpu"]
    command = ["g++", "-std=c++20", "-shared", "-fPIC", "tail.cpp", *flags, "-o", "libtail.so"]
    subprocess.run(command, cwd=project.folder, check=True)
    outcome = project.tspec("run", "tail.yaml")
    assert outcome.spec("lanes_1")["status"] == "passed", outcome.output
    assert outcome.kinds("lanes_8") == {"wrote_outside"} and not outcome.cases("lanes_8", "error"), outcome.output
    (script,) = project.folder.glob(".tspec/*.py")
    assert "it wrote beside a float32 tensor that it allocated" in project.python(script).stderr
