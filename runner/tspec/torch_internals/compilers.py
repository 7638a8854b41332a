"""The compilers that an op may call by itself."""

import sys
from types import ModuleType

# The functions in which they do their work, by module. A release that lacks one only loses its allowance of time.
COMPILING = {
    "torch._dynamo.convert_frame": ["_compile"],
    "torch._inductor.compile_fx": ["_compile_fx_inner"],  # a backward graph is compiled outside of Dynamo
    "torch._inductor.runtime.triton_heuristics": [
        "CachingAutotuner.precompile",
        "CachingAutotuner.autotune_to_one_config",
        "CachingAutotuner.coordinate_descent_tuning",
    ],
    "torch.utils.cpp_extension": ["_jit_compile"],
    "triton.compiler.compiler": ["compile"],
    "triton.runtime.build": ["_build"],
}
TUNING = {"triton.runtime.autotuner": ["Autotuner._bench"]}  # each call times one config

DYNAMO_CONFIG = "torch._dynamo.config"


def lift_recompile_limit(config: ModuleType) -> None:
    """Past the limit Dynamo runs a function eagerly, and the compiled code would go untested."""
    for name in ("recompile_limit", "accumulated_recompile_limit"):
        setattr(config, name, sys.maxsize)
