from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

HERE = Path(__file__).parent

FILES = {
    "kernels.py": """
        import torch

        @torch.no_grad()
        def scale(x, *, by, out):
            out.copy_(x * by)

        def wrong_scale(x, *, by):
            return x * by + 1

        @torch.library.custom_op("kernels::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x * 2
    """,
    "script.py": """
        import sys
        import torch
        from kernels import scale, twice

        def own(x):
            return x + 1

        if __name__ == "__main__":
            print(sys.argv[1:])
            for rows in (3, 3, 5):
                x = torch.arange(rows * 8.0).reshape(rows, 8).cos()
                scale(x, by=0.5, out=torch.empty(rows, 8))
                own(x), twice(x), torch.softmax(x, 1), torch.nn.Linear(8, 2)(x).sum().backward()
            sys.exit(len(sys.argv) - 1)
    """,
}


def read(path):
    return yaml.safe_load(path.read_bytes())


def calls(spec):
    return [{**row.get("inputs", {}), **row.get("kwargs", {})} for row in spec.get("variants", [spec])]


@pytest.fixture(scope="module")
def recorded(module_project):
    outcome = module_project.tspec("record", "-o", "specs", HERE / "busy_script.py")
    assert outcome.status == 0, outcome.output
    assert "Left out 1 call of torch.ops.aten._to_sparse.default" in outcome.stderr
    return {path.stem.removeprefix("aten."): read(path) for path in module_project.folder.glob("specs/*.yaml")}


def test_recorded_specs_pass_unedited(recorded, module_project):
    outcome = module_project.tspec("run", "specs")
    assert outcome.status == 0, outcome.output
    assert outcome.report["summary"]["passed"] == sum(len(calls(spec)) for spec in recorded.values())


def test_recorded_specs_find_a_broken_op(recorded, module_project):
    backend = f"{HERE / 'broken_backends.py'}:bad_relu_in_place"
    assert module_project.tspec("run", "specs/aten.relu_.yaml", "--backend", backend).status == 1


def test_a_backward_op_has_its_real_shapes_strides_and_scalars_once(recorded):
    (call,) = calls(recorded["convolution_backward"])
    assert call["input"] == {"shape": [6, 3, 8, 8], "layout": "channels_last"}
    assert (call["stride"], call["output_mask"]) == ([1, 1], [False, True, True])


def test_what_random_data_would_break_is_kept_or_bounded(recorded):
    assert calls(recorded["_embedding_bag_forward_only"])[0]["offsets"]["data"] == [0, 3, 3, 11]
    assert "file" in calls(recorded["max_pool2d_with_indices_backward"])[0]["indices"]
    assert "data" in calls(recorded["native_batch_norm_backward"])[0]["save_invstd"]
    assert "file" in calls(recorded["nonzero"])[0]["self"]
    assert all(call["running_var"]["domain"] == "positive" for call in calls(recorded["native_batch_norm"]))
    assert calls(recorded["binary_cross_entropy"])[0]["target"]["range"] == [0, 1]
    assert calls(recorded["multinomial"])[0]["self"]["domain"] == "probabilities"
    assert calls(recorded["bucketize.Tensor"])[0]["boundaries"]["domain"] == "sorted"
    assert calls(recorded["linalg_cholesky_ex"])[0]["self"]["domain"] == "positive_definite"
    assert calls(recorded["acos"])[0]["self"]["range"][0] > -1


def test_written_tensors_have_their_roles(recorded):
    assert calls(recorded["mm.out"])[0]["out"]["role"] == "out"
    assert calls(recorded["relu_"])[0]["self"]["role"] == "inout"
    assert calls(recorded["native_batch_norm"])[0]["running_mean"]["role"] == "inout"


def test_every_form_of_op_name(project):
    project.write(FILES)
    forms = {
        "kernels.py:scale": "../kernels.py:scale",
        "kernels:scale": "../kernels.py:scale",
        "script.py:own": "../script.py:own",
        "torch.softmax": "torch.softmax",
        "torch.ops.aten.linear": "torch.ops.aten.linear.default",
        "torch.ops.kernels.twice": "torch.ops.kernels.twice.default",
    }
    for name in forms:
        assert project.tspec("record", "-o", "specs", "--op", name, "script.py").status == 0
    specs = [read(path) for path in project.folder.glob("specs/*.yaml")]
    assert sorted(spec["op"] for spec in specs) == sorted(forms.values())
    assert [len(calls(spec)) for spec in specs] == [2] * len(forms)
    assert project.tspec("run", "specs").status == 0

    path = project.folder / "specs/scale.yaml"
    path.write_text(path.read_text().replace("\nreference: self", "\nreference: ../kernels.py:wrong_scale"))
    assert project.tspec("run", path).kinds("scale") == {"values"}


def test_the_script_keeps_its_arguments_and_status_and_the_user_their_files(project):
    project.write(FILES | {"specs/own.yaml": "mine", "specs/own-2.safetensors": "mine too"})
    outcome = project.tspec("record", "-o", "specs", "--tensors", "--op", "own", "script.py", "-o", "x", "--help")
    assert outcome.status == 3
    assert "['-o', 'x', '--help']" in outcome.stdout
    specs = project.folder / "specs"
    assert [(specs / name).read_text() for name in ("own.yaml", "own-2.safetensors")] == ["mine", "mine too"]
    stored = calls(read(specs / "own-3.yaml"))[0]["x"]
    assert torch.equal(load_file(specs / stored["file"])[stored["key"]], torch.arange(24.0).reshape(3, 8).cos())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "specs", "absent.py"], "Cannot read the script absent.py"),
        (["-o", "script.py/specs", "script.py"], "is not a folder"),
        (["-o", "specs", "--op", "torch.sofmax", "script.py"], "Did you mean `softmax`?"),
        (["-o", "specs", "--op", "kernels:wrong_scale", "script.py"], "never called kernels:wrong_scale"),
    ],
)
def test_a_bad_call(project, arguments, words):
    project.write(FILES)
    outcome = project.tspec("record", *arguments)
    assert (outcome.status, "Traceback" in outcome.stderr) == (2, False)
    assert words in outcome.stderr


def test_the_calls_before_an_exception_are_kept(project):
    project.write({"script.py": "import torch\ntorch.ones(3).cos()\nraise KeyError('late')\n"})
    outcome = project.tspec("record", "-o", "specs", "--op", "torch.Tensor.cos", "script.py")
    assert outcome.status == 1
    assert "KeyError: 'late'" in outcome.stderr
    assert (project.folder / "specs/torch.Tensor.cos.yaml").exists()
