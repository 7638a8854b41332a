"""Files as people write and arrange them."""

import codecs
import math
import os

import pytest

from tspec.spec.loading import find_spec_files, load_file, load_specs
from tspec.spec.model import InvalidSpec, Spec

SPEC = "name: café crème\nop: torch.abs\ndims: {N: 1..8}\ninputs:\n  x: {shape: [N]}\n"


def load(folder, content, name="a.yaml"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_file(folder / name)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + SPEC.encode(),
        codecs.BOM_UTF16_LE + SPEC.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + SPEC.encode("utf-16-be"),
        SPEC.replace("\n", "\r\n"),
        SPEC.rstrip(),
        f"%YAML 1.2\n---\n{SPEC}---\n# nothing more\n",
        SPEC.replace("1..8", "1 .. 8") + "dtype: FP32",
    ],
)
def test_ordinary_files_read_alike(tmp_path, content):
    (plain,), (spec,) = load(tmp_path, SPEC), load(tmp_path, content, "mön spec.yaml")
    assert (spec.name, spec.variants) == ("café crème", plain.variants)


def test_another_encoding_is_refused_at_its_place(tmp_path):
    ((problem,),) = [spec.problems for spec in load(tmp_path, f"# one\n{SPEC}".encode("latin-1"))]
    assert problem.line == 2
    assert "save the file as UTF-8" in problem.message


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[(text, text) for text in ("no", "off", "none", "y", "1:30", "2024-01-02", "0b11", "1e", "inf")],
        *[("1e-5", 1e-5), ("1E3", 1000.0), ("-.5", -0.5), ("5.", 5.0), ("-.inf", -math.inf), (".NaN", math.nan)],
        *[("010", 10), ("0o10", 8), ("0x1F", 31), ("+3", 3), ("10_000", 10000), ("-0.0", -0.0)],
        *[("True", True), ("~", None), ("", None), ("'3'", "3"), ("!!str 3", "3"), ("!!float 3", 3.0)],
    ],
)
def test_scalars_read_as_in_yaml_1_2(tmp_path, written, meant):
    (spec,) = load(tmp_path, f"op: torch.abs\nkwargs:\n  on: {written}\n")
    assert repr(spec.variants[0].kwargs["on"].value) == repr(meant)


@pytest.mark.parametrize(
    "mistake",
    ["op: torch.a\nop: torch.b", "op: *gone", "op: [open", "op: 'open", "\top: a", "7", " op: torch.a\nseed: 1"],
)
def test_a_bad_document_leaves_the_others(tmp_path, mistake):
    specs = load(tmp_path, f"name: a\nop: torch.abs\n---\n{mistake}\n---\nname: b\nop: torch.abs\n", "file.yaml")
    assert [(spec.name, type(spec)) for spec in specs] == [("a", Spec), ("file", InvalidSpec), ("b", Spec)]
    assert specs[2].line == 6 + mistake.count("\n")


def test_a_folder_gives_each_spec_file_once_and_skips_hidden_names(tmp_path):
    for name in ("b.yml", "a/c.yaml", "_base.yaml", ".hidden.yaml", "_parts/d.yaml", ".tspec/e.yaml", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    os.symlink(tmp_path, tmp_path / "a/loop")
    os.symlink(tmp_path / "b.yml", tmp_path / "link.yaml")
    found = find_spec_files([tmp_path, tmp_path / "a/../b.yml", tmp_path / "_base.yaml", tmp_path / ".tspec"])
    assert found == [tmp_path / name for name in ("a/c.yaml", "b.yml", "_base.yaml", ".tspec/e.yaml")]


def test_a_name_is_unique_across_files(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        load(tmp_path, SPEC, name)
    first, second = load_specs([tmp_path])
    assert isinstance(first, Spec)
    assert f"duplicate spec name `café crème`, first at {tmp_path / 'a.yaml'}:1" in second.problems[0].message


def test_a_missing_path_and_an_empty_folder_are_invalid_specs(tmp_path):
    assert "holds no specs" in load_specs([tmp_path])[0].problems[0].message
    load(tmp_path, SPEC, "softmax.yaml")
    assert "did you mean `softmax.yaml`?" in load_specs([tmp_path / "sofmax.yaml"])[0].problems[0].message


def test_the_library_is_found_by_its_prefix():
    (file,) = find_spec_files(["tspec:fused/rms_norm"])
    assert file.name == "rms_norm.yaml"
    assert file in set(find_spec_files(["tspec:fused"])) < set(find_spec_files(["tspec:"]))
