"""`auto` finds faults that hide in each element's rounding, and still passes kernels that round at every step."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).parent
HALVES = ["float16", "bfloat16"]
ONE = {"dims": {"B": "1..8", "N": "2..300"}, "inputs": {"x": {"shape": ["B", "N"]}}}
TWO = ONE | {"inputs": ONE["inputs"] | {"w": {"shape": ["N"]}}}
ROWS = {"dims": {"L": "1..48", "S": "1..96"}}
ATTENTION = ROWS | {"inputs": {name: {"shape": [2, size, 32]} for name, size in zip("qkv", "LSS", strict=True)}}
MATMUL = {"dims": {"M": "1..16", "N": "1..32"}, "inputs": {"a": {"shape": ["M", 512]}, "b": {"shape": [512, "N"]}}}
GRAD = {"grad": True}
# Squares and scores of larger values overflow in these kernels, which is a fault of theirs.
TAME = {"values": ["normal", "moderate", "negative", "ties", "nan"]}

# name: (reference, dtypes, other keys)
RIGHT = {
    "online_attention": ("exact_attention", HALVES, ATTENTION | GRAD | TAME),
    "attention": ("torch.nn.functional.scaled_dot_product_attention", HALVES, ATTENTION | GRAD | TAME),
    "stepwise_rms_norm": ("rms_norm", ["bfloat16"], TWO | GRAD | TAME),
    "affine_layer_norm": ("layer_norm", ["bfloat16"], TWO | GRAD),
    "stepwise_gelu": ("tanh_gelu", HALVES, ONE | TAME),
    "stepwise_silu": ("torch.nn.functional.silu", ["bfloat16"], ONE | TAME),
    "softmax_by_exp2": ("softmax", HALVES, ONE | GRAD | TAME),
    "matmul_in_parts": ("torch.matmul", HALVES, MATMUL | TAME),
    "stepwise_quantise": ("quantise", ["bfloat16"], ONE),
    "quantise_with_rounded_scale": ("quantise", ["bfloat16"], ONE),
    "convolution_by_fft": ("convolution", ["float32", "bfloat16"], TWO),
    "gated_sum_by_cumsum": ("gated_sum", ["float32"], TWO | GRAD | {"dims": {"B": 4, "N": "1..3"}, "values": "normal"}),
    "sinh_in_halves": ("torch.sinh", ["float64"], {"inputs": {"x": {"shape": [64], "range": [709, 711]}}}),
}
# name: (reference, dtypes, other keys, what the report says)
WRONG = {
    "attention_with_scale_off": ("attention", ["bfloat16"], ATTENTION, "no one element is beyond rounding"),
    "rms_norm_with_gain": ("rms_norm", ["bfloat16"], TWO, "no one element is beyond rounding"),
    "rms_norm_that_truncates": ("rms_norm", ["bfloat16"], TWO | TAME, "rounded toward zero"),
    "matmul_with_narrow_accumulator": ("torch.matmul", ["bfloat16"], MATMUL, "larger than rounding gives"),
    "softmax_with_floor": ("softmax", ["bfloat16"], ONE, "off"),
    "causal_scores_that_leak": ("causal_scores", ["bfloat16"], ONE, "expected 0"),
    "quantise_short_of_the_end": ("quantise", ["bfloat16"], ONE | {"dims": {"B": "1..8", "N": 512}}, "far from"),
    "sgd_without_decay": ("sgd", ["float32"], TWO, "Output 0"),
    "attention_that_loses_nan": ("exact_attention", ["float32"], ATTENTION | {"values": "nan"}, "a NaN vanished"),
    "leaky_relu_that_loses_nan": ("torch.nn.functional.leaky_relu", ["float32"], ONE, "a NaN vanished"),
}


def spec(name, reference, dtypes, keys, *_):
    reference = reference if "." in reference else f"subtle.py:{reference}"
    return {"name": name, "op": f"subtle.py:{name}", "reference": reference, "dtype": dtypes, "cases": 24, **keys}


@pytest.fixture(scope="module")
def run(module_project):
    shutil.copy(HERE / "auto/subtle.py", module_project.folder)
    specs = [spec(name, *row) for name, row in (RIGHT | WRONG).items()]
    module_project.write({"subtle.yaml": yaml.safe_dump_all(specs, sort_keys=False)})
    return module_project.tspec("run", "subtle.yaml")


@pytest.fixture(scope="module")
def saved(module_project, run):
    """The status of each saved spec and of its script, before and after the kernels are mended."""
    repros = {name: run.spec(name)["repros"][0] for name in WRONG}

    def try_all():
        report = module_project.tspec("run", *(repro["spec"] for repro in repros.values())).report
        statuses = {Path(each["path"]).name: each["status"] for each in report["specs"]}
        scripts = module_project.python(
            HERE.parent / "execute/run_scripts.py", *(at["script"] for at in repros.values())
        )
        raised = json.loads(scripts.stdout)
        return {name: (statuses[Path(at["spec"]).name], raised[at["script"]]) for name, at in repros.items()}

    faulty, kernels = try_all(), module_project.folder / "subtle.py"
    kernels.write_text(kernels.read_text().replace("mended = False", "mended = True"))
    return faulty, try_all()


@pytest.mark.parametrize("name", RIGHT)
def test_a_kernel_that_rounds_at_every_step_passes(run, name):
    assert run.spec(name)["status"] == "passed", run.spec(name)["message"]


@pytest.mark.parametrize("name", WRONG)
def test_a_subtle_fault_is_found(run, name):
    assert any(WRONG[name][-1] in case["message"] for case in run.cases(name, "failed"))


@pytest.mark.parametrize("name", WRONG)
def test_what_is_saved_fails_until_the_kernel_is_mended(saved, name):
    faulty, mended = saved
    assert faulty[name][0] == "failed" and "AssertionError" in faulty[name][1][1]
    assert mended[name] == ("passed", [0, "The fault is gone.\n"])
