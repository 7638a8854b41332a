"""Past a limit comes a refusal, within a cap on memory and processor time. Large real specs stay inside."""

import resource

from tspec.spec.limits import MAX_FILE_BYTES, MAX_NESTING

OP = "op: torch.abs\n"


def doubling(first, levels):
    aliases = [f"  a{level + 1}: &a{level + 1} [*a{level}, *a{level}]\n" for level in range(levels)]
    return f"{OP}let:\n  a0: &a0 {first}\n{''.join(aliases)}"


PAST_A_LIMIT = {
    "bytes": (OP + "#" * MAX_FILE_BYTES, "limit of 4 MiB"),
    "brackets": (OP + "inputs: " + "[" * 200_000, "limit of 64 levels"),
    "aliased_nesting": (f"{OP}let: {{a: &a {'[' * 40}{']' * 40}, b: {'[' * 40}*a{']' * 40}}}", "limit of 64 levels"),
    "aliases": (doubling("1", 50), "limit of 500,000 values"),
    "aliased_text": (doubling("x" * 1_000_000, 15), "limit of 500,000 values"),
    "rows": (f"{OP}inputs: {{x: {{data: {[0] * 5000}}}}}\nvariants: {[{}] * 5000}", "limit of 500,000 values"),
    "power": (OP + "where: 9 ** 9 ** 9", "limit of 1024 bits"),
    "digits": (OP + "seed: " + "9" * 100_000, "limit of 1024 bits"),
    "length": (OP + "where: " + "1 + " * 100_000 + "1", "limit of 1,000 characters"),
    "depth": (OP + "where: " + "-" * 900 + "1", "limit of 64 levels"),
    "comparisons": (OP + "where: " + "1 < (" * 25 + "1" + ") < 1" * 25, "2,000 steps"),
    "repeated_text": (OP + """where: '"a" * 10 ** 12'""", "arithmetic needs numbers"),
    "listed_sizes": (OP + "dims: {N: [1..999999999999]}", "limit of 10,000 sizes"),
    "cases": (OP + "dims: {A: [1..9999], B: [1..9999]}", "limit of 1,000,000"),
    "elements": (OP + "inputs: {x: {shape: [1000000, 1000000]}}", "limit of 4,294,967,296"),
    "chain": ("extends: _0.yaml", "limit of 64 files"),
}


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def test_each_limit_refuses(tmp_path, validate):
    for name, (content, _) in PAST_A_LIMIT.items():
        (tmp_path / f"{name}.yaml").write_text(content)
    for link in range(MAX_NESTING + 1):
        (tmp_path / f"_{link}.yaml").write_text(f"extends: _{link + 1}.yaml")
    status, output = validate(".", cwd=tmp_path, preexec_fn=cap_memory_and_time)
    assert status == 2
    assert len(output) < 5000
    for name, (_, message) in PAST_A_LIMIT.items():
        file = f"_{MAX_NESTING - 1}" if name == "chain" else name
        assert any(f"{file}.yaml:" in line.split(" ")[0] and message in line for line in output.splitlines()), name


def test_large_saved_and_recorded_specs_load(tmp_path, validate):
    (tmp_path / "saved.yaml").write_text(f"{OP}inputs: {{x: {{data: {[[0.123456789] * 200] * 100}}}}}")
    rows = "".join(f"  - inputs: {{x: {{shape: [{size}, 768]}}}}\n" for size in range(1000))
    (tmp_path / "recorded.yaml").write_text(f"{OP}variants:\n{rows}")
    assert validate(tmp_path, preexec_fn=cap_memory_and_time)[0] == 0
