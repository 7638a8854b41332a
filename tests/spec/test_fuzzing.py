"""Whatever a file holds, loading it gives specs or placed messages."""

import random
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tspec.spec.loading import load_file
from tspec.spec.model import Spec

HERE = Path(__file__).parent
TEXTS = [
    document
    for path in sorted([*HERE.glob("valid/*.yaml"), *HERE.glob("invalid/*.yaml")])
    for document in re.sub(r"(?m)^#.*\n", "", path.read_text()).split("---\n")
    if document
]
# A key, a scalar, or an innermost list or mapping: swapping these mostly leaves valid YAML, which gets further.
PART = re.compile(r"\[[^\[\]{}\n]*\]|\{[^\[\]{}\n]*\}|[\w./*&-]+")
PARTS = sorted({part for text in TEXTS for part in PART.findall(text)})
AWKWARD = ["", "[]", "{}", "null", "true", ".nan", "-1", "1e400", "9" * 300, '"\\0"', '" "', "..", "[[1]]", "a" * 300]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return shutil.copytree(HERE / "valid", tmp_path_factory.mktemp("fuzz") / "specs") / "fuzzed.yaml"


def assert_specs_or_messages(file, content):
    file.write_bytes(content)
    specs = load_file(file)
    assert specs, content
    for spec in specs:
        assert spec.variants if isinstance(spec, Spec) else spec.problems, content
        for problem in getattr(spec, "problems", ()):
            assert problem.line >= 1 and problem.column >= 1
            assert problem.message.isprintable(), content


def mutated(generator):
    text = generator.choice(TEXTS)
    for _ in range(generator.randint(1, 3)):
        if parts := list(PART.finditer(text)):
            part = generator.choice(parts)
            text = text[: part.start()] + generator.choice(generator.choice([PARTS, AWKWARD])) + text[part.end() :]
    return text.encode()


def test_mutated_examples(file):
    generator = random.Random(0)
    for _ in range(1000):
        assert_specs_or_messages(file, mutated(generator))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.binary() | st.text("op: -[]{},&*!|>'\"#\n\t?%<1").map(str.encode))
def test_arbitrary_bytes(file, content):
    assert_specs_or_messages(file, content)
