"""Small Triton kernels, each with one planted fault or none."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(source, target, count, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    values = tl.load(source + index.to(tl.int64) + (2**40 if FAULT == "far_read" else 0), mask=inside) * 2
    if FAULT == "small_block":
        values += BLOCK == 32
    if FAULT == "accumulates":
        values += tl.load(target + index, mask=inside)
    if FAULT == "unmasked_store":
        tl.store(target + index, values)
    else:
        tl.store(target + index, values, mask=inside)


def tuned(**options):
    return triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 128, 32)], ["count"], **options)(
        scale_kernel
    )


def launcher(kernel, fault="none", **options):
    def double(x):
        x, count = x.contiguous(), x.numel()
        out = torch.zeros_like(x)
        kernel[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x, out, count, FAULT=fault, **options)
        return out

    return double


def without_small_blocks(configs, arguments, **options):
    return [config for config in configs if config.kwargs["BLOCK"] > 32]


right = launcher(tuned())
one_wrong_config = launcher(tuned(), "small_block")
wrong_config_pruned = launcher(tuned(prune_configs_by={"early_config_prune": without_small_blocks}), "small_block")
forgets_reset = launcher(tuned(), "accumulates")
resets = launcher(tuned(reset_to_zero=["target"]), "accumulates")
unmasked_store = launcher(scale_kernel, "unmasked_store", BLOCK=128)
far_read = launcher(scale_kernel, "far_read", BLOCK=128)


def plain_double(x):
    return x * 2
