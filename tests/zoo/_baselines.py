# ruff: noqa: B023 (each closure is called within its own turn of the loop)
"""Score today's ways of testing an op on a bug zoo: bugs caught, and false alarms on the correct twins.

usage: _baselines.py ZOO [METHOD...]     (needs torch, pyyaml, hypothesis, numpy)

Each method is restated here from its source, around the real torch.testing.assert_close,
torch._dynamo.utils.same and Hypothesis. All get the spec's dims, dtypes and gradients.
"""

import importlib.util
import itertools
import logging
import math
import random
import sys
import time
import warnings
from pathlib import Path

import torch
import yaml

warnings.simplefilter("ignore")
logging.disable(logging.CRITICAL)
torch.set_num_threads(1)


def listed(value):
    return value if isinstance(value, list) else [value]


def load(zoo):
    for path in sorted(Path(zoo).glob("[!_]*.yaml")):
        found = importlib.util.spec_from_file_location(path.stem, path.with_suffix(".py"))
        module = importlib.util.module_from_spec(found)
        found.loader.exec_module(module)
        spec = next(yaml.safe_load_all(path.read_text()))
        spec["written"] = [n for n, arg in spec["inputs"].items() if isinstance(arg, dict) and "role" in arg]
        yield path.stem, spec, module


def choices(dim):
    if isinstance(dim, str):
        low, high = map(int, dim.split(".."))
        return range(low, high + 1)
    return listed(dim)


def value_of(text, dims):
    if not isinstance(text, str):
        return text
    return eval(text, {"__builtins__": {}, "min": min, "max": max, "abs": abs}, dims)  # our own zoo files


def draw_dims(spec, pick):
    """Dims that satisfy `where`, by `pick` where it can, else at random."""
    rng = random.Random(0)
    for attempt in range(5000):
        choose = pick if attempt < 50 else lambda c: pick(c) if rng.random() < 0.5 else rng.choice(c)
        dims = {name: choose(choices(dim)) for name, dim in spec.get("dims", {}).items()}
        if all(value_of(rule, dims) for rule in listed(spec.get("where", []))):
            return dims
    raise ValueError("no dims fit")


def build(spec, dims, dtype, rng, floats, ints=None, broadcast=False):
    made = {}

    def argument(arg):
        if isinstance(arg, list):
            return [argument(item) for item in arg]
        if isinstance(arg, str):
            try:
                return dims[arg] if arg in dims else float(arg)
            except ValueError:
                return arg
        if not isinstance(arg, dict):
            return arg
        if "one_of" in arg:
            return argument(rng.choice(arg["one_of"]))
        if "expr" in arg:
            return value_of(arg["expr"], dims)
        if "dim_of" in arg:
            rank = max(made[arg["dim_of"]].dim(), 1)
            return rng.randrange(-rank, rank)
        shape = [value_of(size, dims) for size in arg["shape"]]
        if broadcast and arg.get("broadcast"):
            shape = [1 if rng.random() < 0.3 else size for size in shape]
        if "index_of" in arg:
            along = arg.get("along", 0)
            return torch.randint(max(made[arg["index_of"]].shape[made.get(along, along)], 1), shape)
        kind = getattr(torch, arg["dtype"]) if "dtype" in arg else dtype
        bounds = [float(value_of(end, dims)) for end in arg["range"]] if "range" in arg else None
        if kind is torch.bool:
            return torch.rand(shape) < 0.5
        if kind.is_floating_point:
            data = torch.empty(shape).uniform_(*bounds) if bounds else floats(shape)
        elif bounds:
            data = torch.randint(int(bounds[0]), max(int(bounds[1]) + 1, int(bounds[0]) + 1), shape)
        else:
            data = ints(shape, kind) if ints else torch.randint(-9 if kind.is_signed else 0, 10, shape)
        domain = listed(arg.get("domain", []))
        if "probabilities" in domain:
            return data.softmax(-1).to(kind)
        data = data.to(kind)
        if "positive" in domain:
            data = data.abs()
        if domain:
            data = torch.where(data == 0, torch.ones_like(data), data)
        return data

    for name, arg in spec.get("inputs", {}).items():
        made[name] = argument(arg)
    args = list(made.values())
    return args, {name: argument(arg) for name, arg in spec.get("kwargs", {}).items()}


def each(fn, tree):
    return torch.utils._pytree.tree_map_only(torch.Tensor, fn, tree)


def call(op, spec, args, kwargs, prepare=torch.clone, seed_grad=torch.clone):
    """Outputs, then overwritten inputs, then gradients, as one flat list."""
    args, kwargs = each(prepare, (args, kwargs))
    named = dict(zip(spec.get("inputs", {}), args, strict=False)) | kwargs
    wanted = spec.get("grad", [])
    leaves = [
        value.requires_grad_()
        for name, value in named.items()
        if torch.is_tensor(value) and value.is_floating_point() and (wanted is True or name in listed(wanted))
    ]
    outputs = [torch.as_tensor(out) for out in torch.utils._pytree.tree_leaves(op(*args, **kwargs)) if out is not None]
    results = outputs + [named[name] for name in spec["written"]]
    if leaves:
        outputs = [out for out in outputs if out.requires_grad]
        generator = torch.Generator().manual_seed(1)
        seeds = [seed_grad(torch.randn(out.shape, generator=generator).bfloat16().to(out.dtype)) for out in outputs]
        results += torch.autograd.grad(outputs, leaves, seeds)
    return [result.detach() for result in results]


def dtypes(spec):
    return [getattr(torch, name) for name in listed(spec.get("dtype", "float32"))]


def power_of_two(options):
    return max((n for n in options if n > 0 and n & (n - 1) == 0), default=options[-1])


def odd(options):
    return min(options, key=lambda n: (n % 2 == 0, abs(n - 0.4 * options[-1])))


def middling(options):
    return power_of_two(options[: max(len(options) // 4, 1)])


def widen(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor.clone()


def spread(tensor):
    """OpInfo's non-contiguous copy: every other element of a buffer, NaN between."""
    filler = math.nan if tensor.is_floating_point() else 1
    buffer = tensor.new_full((*tensor.shape, 2), filler)
    buffer[..., 1] = tensor
    return buffer[..., 1]


def kernelbench(spec, op, reference):
    """One shape, five draws of torch.rand, allclose at 1e-4 (float32) or 1e-2; forward only."""
    spec, rng = spec | {"grad": []}, random.Random(0)
    for dtype, _ in itertools.product(dtypes(spec), range(5)):
        inputs = build(spec, draw_dims(spec, power_of_two), dtype, rng, torch.rand)
        tolerance = 1e-2 if dtype.itemsize == 2 else 1e-4
        for got, want in zip(call(op, spec, *inputs), call(reference, spec, *inputs), strict=False):
            assert got.shape == want.shape and torch.allclose(got, want, tolerance, tolerance)


def three_shapes(spec, floats=torch.randn):
    rng = random.Random(0)
    for dtype, pick, _ in itertools.product(dtypes(spec), (power_of_two, odd, middling), range(2)):
        yield dtype, build(spec, draw_dims(spec, pick), dtype, rng, floats)


def pytest_default(spec, op, reference):
    """Three shapes (one odd), randn, assert_close as it comes."""
    for _, inputs in three_shapes(spec):
        torch.testing.assert_close(call(op, spec, *inputs), call(reference, spec, *inputs))


def pytest_loosened(spec, op, reference):
    """The same with the tolerances that kernel repos settle on."""
    for dtype, inputs in three_shapes(spec):
        tolerance = {torch.float16: 1e-2, torch.bfloat16: 5e-2}.get(dtype, 1e-4) * dtype.is_floating_point
        got, want = call(op, spec, *inputs), call(reference, spec, *inputs)
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance)


def edge_cases(spec):
    rng = random.Random(0)
    picks = (power_of_two, odd, middling, lambda c: c[0], lambda c: c[min(4, len(c) - 1)])
    for dtype, pick, layout in itertools.product(dtypes(spec), picks, (torch.clone, spread)):

        def uniform(shape):
            return torch.empty(shape).uniform_(-9, 9)

        yield layout, build(spec, draw_dims(spec, pick), dtype, rng, uniform, broadcast=True)


def opinfo(spec, op, reference):
    """OpInfo's habits: edge shapes, make_tensor's [-9, 9), non-contiguous copies, assert_close."""
    for layout, inputs in edge_cases(spec):
        got, want = call(op, spec, *inputs, layout, layout), call(reference, spec, *inputs)
        torch.testing.assert_close(got, want, equal_nan=True)


def assert_same(spec, op, reference, inputs, layout):
    """torch.compile's own rule: RMSE against float64."""
    from torch._dynamo.utils import same

    got, want = call(op, spec, *inputs, layout, layout), call(reference, spec, *inputs)
    assert same(want, got, call(reference, spec, *inputs, widen), equal_nan=True)


def opinfo_same(spec, op, reference):
    """OpInfo's inputs, judged by torch.compile's rule."""
    for layout, inputs in edge_cases(spec):
        assert_same(spec, op, reference, inputs, layout)


def best_of_all(spec, op, reference):
    """No one tool: OpInfo's inputs and Hypothesis's, both judged by torch.compile's rule."""
    opinfo_same(spec, op, reference)
    hypothesis(spec, op, reference, by_same=True)


def hypothesis(spec, op, reference, by_same=False):
    """100 Hypothesis examples per dtype: shapes and elements in [-1000, 1000], loosened assert_close."""
    import hypothesis as h
    import hypothesis.extra.numpy as hnp
    import hypothesis.strategies as st

    for dtype in dtypes(spec):
        tolerance = {torch.float16: 1e-2, torch.bfloat16: 5e-2}.get(dtype, 1e-4) * dtype.is_floating_point

        @h.settings(database=None, deadline=None, derandomize=True, phases=[h.Phase.generate],
                    suppress_health_check=list(h.HealthCheck))  # fmt: skip
        @h.given(st.data())
        def test(data):
            dims = {name: data.draw(st.sampled_from(choices(dim))) for name, dim in spec.get("dims", {}).items()}
            h.assume(all(value_of(rule, dims) for rule in listed(spec.get("where", []))))
            elements = st.floats(-1000, 1000, width=32)
            if spec.get("values") == "all":
                elements |= st.sampled_from([math.nan, math.inf, -math.inf])

            def floats(shape):
                return torch.from_numpy(data.draw(hnp.arrays("float32", tuple(shape), elements=elements)))

            inputs = build(spec, dims, dtype, data.draw(st.randoms(use_true_random=True)), floats, broadcast=True)
            if by_same:
                return assert_same(spec, op, reference, inputs, torch.clone)
            got, want = call(op, spec, *inputs), call(reference, spec, *inputs)
            torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)

        test()


METHODS = {
    method.__name__: method
    for method in (kernelbench, pytest_default, pytest_loosened, opinfo, opinfo_same, hypothesis, best_of_all)
}


def flags(method, spec, op, reference):
    torch.manual_seed(0)
    try:
        method(spec, op, reference)
    except Exception:
        return True
    return False


def score(zoo, method):
    start, caught, alarms, total = time.process_time(), set(), set(), 0
    for name, spec, module in load(zoo):
        total += 1
        for found, op in ((caught, module.bad), (alarms, module.good)):
            if flags(method, spec, op, module.reference):
                found.add(name)
    print(f"{method.__name__:16} flagged {len(caught)}/{total} bugs, {len(alarms)}/{total} false alarms, "
          f"told apart {len(caught - alarms)}/{total}, {time.process_time() - start:.0f} s", flush=True)  # fmt: skip
    return caught, alarms


if __name__ == "__main__":
    for name in sys.argv[2:] or METHODS:
        score(sys.argv[1], METHODS[name])
