"""What the valid examples load as."""

import math
import pickle
from pathlib import Path
from unittest.mock import ANY

import pytest

from tspec.spec.arguments import (
    AttributeOf,
    Computed,
    Constant,
    DimOf,
    ListOf,
    Made,
    OneOf,
    Order,
    SameAs,
    Stored,
    Strides,
    Target,
    Tensor,
    TorchConstant,
)
from tspec.spec.expressions import Expression
from tspec.spec.loading import load_file, load_specs, parse_tolerance
from tspec.spec.model import (
    EXACT,
    Auto,
    DimRun,
    EarlierCall,
    Mark,
    Module,
    Output,
    Raises,
    Reference,
    Stated,
    Tolerance,
    Variant,
)

VALID = (Path(__file__).parent / "valid").resolve()
KERNELS = VALID / "kernels.py"
B, N = Expression("B"), Expression("N")


def variants_of(stem):
    (spec,) = load_file(VALID / f"{stem}.yaml")
    return spec.variants


def test_every_key():
    (spec,) = load_file(VALID / "every_key.yaml")
    assert (spec.name, spec.line, spec.description) == ("every key", 1, "Uses each key of a spec once.")
    assert spec.variants[0] == Variant(
        op=Target("Block", file=KERNELS),
        reference=Reference(Target("Plain", file=KERNELS), True, False, "float64", ("x", "N"), {"width": Computed(N)}),
        init={"width": Computed(N), "bias": Constant(True)},
        module=Module("keep", "train"),
        dims={"B": (8,), "L": (1, 4, 5, 6), "N": range(1, 4097), "S": DimRun(range(5), (1, 8))},
        where=(Expression("N % 8 == 0"), Expression("len(S) in [1, 2]")),
        let={"scale": Computed(Expression("N ** -0.5"))},
        inputs={"x": Tensor((B, N))},
        kwargs={"factor": SameAs("scale")},
        dtypes=("float32", "float16", "bfloat16"),
        devices=("cpu", "cuda:1", "auto", "my_chip"),
        backends=("eager", "xnnpack", f"{KERNELS}:lower"),
        layouts=("padded", Order((1, 0))),
        patterns=("all",),
        tolerance=Tolerance(
            Stated(ulps=2, metrics=(("snr_db", 40),)),
            {"float16": Stated(1e-3, 0), "bfloat16": Stated(0.01, 0.01), "float64": EXACT},
        ),
        outputs=(
            Output(ignore=True),
            Output(tolerance=Tolerance(), shape=(B,), dtype="int64", max_rank=1, index_of="x", along=-1, any_tie=True),
            Output(data=[], shape=(0, 3)),
        ),
        waived_guards=frozenset({"unwritten"}),
        allow_tf32=True,
        check=Target("Sorted.holds", module="pkg.checks"),
        grad=("x", "weight"),
        upstream=(Tensor((B, N), layouts=("expanded",)),),
        before=(EarlierCall({"x": Tensor((1, N))}),),
        skip=(Mark("not yet", Expression("device == cuda and special in values"), place=ANY),),
        xfail=(Mark("known", strict=False, place=ANY),),
        imports=("my_ops", str(KERNELS)),
        requires=("scipy.special",),
        cases=1000,
        seed=7,
        timeout=2.5,
        tags=("slow", "2024"),
    )


def test_every_argument():
    (variant,) = variants_of("every_argument")
    assert variant.inputs == {
        "later": Tensor((N,), dtype="int32", index_of="x", along="axis"),
        "x": Tensor(
            (Expression("S"), Expression("N * 2"), 3),
            range=(-1, Expression("N - 1")),
            domains=("sorted", "unique"),
            patterns=("normal",),
            broadcast=True,
        ),
        "axis": DimOf("x"),
        "out": Tensor((), role="out", device="cpu", layouts=(Strides((), 3),)),
        "bounded": Tensor((2,), range=(0, 2**53 + 1)),
        "literal": Tensor(data=[[math.inf, True], [1 - 2j, 0.5]]),
        "reshaped": Tensor((0, 3), data=[]),
        "stored": Tensor(stored=Stored(VALID / "shared/one.npy")),
        "a, b": Made(Target("pair", file=KERNELS), {"n": Computed(N)}, ("a", "b"), role="scratch"),
        "several": ListOf((Tensor((N,)), Constant(2), Computed(N))),
        "first": DimOf("several"),
        "spliced": Computed(Expression("S + [-1] + [N + 1]")),
        "choice": OneOf((Constant(None), SameAs("x"))),
    }
    assert variant.kwargs == {
        "groups": Computed(Expression("groups")),
        "label": Constant("N"),
        "number": Constant("1.10"),
        "equation": Constant("ij,jk->ik"),
        "dtype": TorchConstant("float16"),
        "memory_format": TorchConstant("channels_last"),
        "alpha": Constant(2j),
        "size": AttributeOf("shape", "x"),
        "like": AttributeOf("dtype", "a"),
        "device": AttributeOf("device", "x"),
    }


def test_extends_merges_mappings_replaces_lists_and_keeps_paths_with_their_file():
    (spec,) = load_file(VALID / "rows.yaml")
    first = spec.variants[0]
    assert (spec.name, first.name) == ("rows", "1")
    assert list(first.inputs) == ["x", "y", "z"]
    assert first.inputs["x"] == Tensor((N,), range=(0, 1), dtype="float16", domains=("positive",))
    assert first.dims["S"] == DimRun((2,), range(1, 5))
    assert first.dtypes == ("bfloat16",)
    assert first.reference == Reference(Target("plain", file=KERNELS), may_be_the_op=False)


def test_rows_override_as_their_author_expects():
    rows = {variant.name: variant for variant in variants_of("rows")}
    assert rows["data"].inputs["x"] == Tensor(data=[1, 2], dtype="float16")
    assert (rows["choice"].inputs["x"], rows["choice"].kwargs) == (OneOf((Constant(1), Constant(2))), {})
    assert rows["looser"].tolerance == Tolerance(Stated(1e-3, 0.1))
    assert rows["by dtype"].tolerance == Tolerance(Stated(1e-3, 1e-5), {"bfloat16": EXACT})
    assert rows["long reference"].reference == Reference(
        Target("plain", file=KERNELS), dtype="float64", may_be_the_op=False
    )
    assert (rows["other op"].op, rows["other op"].raises) == (Target("torch.add"), Raises("TypeError"))


def test_a_row_respells_or_replaces_tolerances_by_dtype(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "op: torch.abs\ntolerance: {fp16: {rtol: 1}}\n"
        "variants: [{tolerance: {half: {atol: 2}}}, {tolerance: {ulps: 3}}]"
    )
    merged, replaced = load_file(tmp_path / "a.yaml")[0].variants
    assert merged.tolerance == Tolerance(Auto(), {"float16": Stated(1, 2)})
    assert replaced.tolerance == Tolerance(Stated(ulps=3))


def test_self_is_the_default_only_for_torch_and_for_backends():
    assert {spec.name: spec.variants[0].reference for spec in load_file(VALID / "references.yaml")} == {
        "torch defaults to self": Reference(),
        "a backend defaults to self": Reference(may_be_the_op=False),
        "self by name": Reference(),
        "none by name": None,
        "only a check": None,
        "only raises": None,
        "only data": None,
    }


def test_anchors_and_merge_keys():
    (variant,) = variants_of("anchors")
    assert variant.inputs["y"] == Tensor((4,), dtype="float64")
    assert variant.inputs["z"] == Tensor((4,), dtype="int8", role="inout")


def test_specs_survive_pickling():
    specs = load_specs([VALID])
    assert pickle.loads(pickle.dumps(specs)) == specs


def test_parse_tolerance():
    assert parse_tolerance("auto") == Tolerance()
    assert parse_tolerance({"Half": 0.5, "default": "exact"}) == Tolerance(EXACT, {"float16": Stated(0.5, 0.5)})


@pytest.mark.parametrize("value", ["tight", -1, math.nan, None, True, [1], 1j, {}, {"rtoll": 1}, {"rtol": "1"}])
def test_parse_tolerance_refuses(value):
    with pytest.raises(ValueError, match="bad tolerance"):
        parse_tolerance(value)


def test_extends_takes_one_spec_of_several_by_its_name(tmp_path):
    (tmp_path / "a#b.yaml").write_text("op: torch.neg")
    (tmp_path / "many.yaml").write_text(
        "name: first\nop: torch.abs\n---\nname: second\nextends: '#first'\ndtype: int8\n---\n"
        "name: third\nextends: many.yaml#second\n---\nname: fourth\nextends: a#b.yaml"
    )
    variants = [spec.variants[0] for spec in load_file(tmp_path / "many.yaml")]
    assert [(str(variant.op), *variant.dtypes) for variant in variants[2:]] == [
        ("torch.abs", "int8"),
        ("torch.neg", "float32"),
    ]


def test_auto_can_be_widened_for_all_dtypes_or_for_one():
    assert parse_tolerance({"auto": True, "atol": 2e-7}).rule("float16") == Auto(atol=2e-7)
    by_dtype = parse_tolerance({"bf16": {"auto": True, "rtol": 0.5}, "float32": {"auto": False, "ulps": 1}})
    assert [by_dtype.rule(name) for name in ("bfloat16", "float32", "int8")] == [Auto(rtol=0.5), Stated(ulps=1), Auto()]
