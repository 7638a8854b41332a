from contextlib import ExitStack

import pytest
import torch
from torch import nn

from tspec.torch_internals import overrides
from tspec.torch_internals.load_hooks import acts_after_loading, reads_checkpoints


@pytest.mark.filterwarnings("ignore:Warning only once")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int32])
@pytest.mark.parametrize("shape", [(), (50,)])
def test_an_overridden_kernel_is_found_and_can_run_again(dtype, shape):
    x = (torch.rand(shape, generator=torch.Generator().manual_seed(0)) * 9).to(dtype)
    expected, shipped, count = [x * 1.5, x * 3, x * x], overrides.aten_kernels(), overrides.registration_count()
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("mul.Tensor", lambda x, y: torch.full_like(x, -1), "CPU")
        found = overrides.overridden(shipped)
        assert {name for name, _ in found} == {"aten::mul.Tensor"} and overrides.registration_count() > count
        with ExitStack() as until:
            overrides.register_on_top(found, until)
            torch.testing.assert_close([x * 1.5, x * 3, x * x], expected, rtol=0, atol=0)
        assert (x * x == -1).all()


def test_a_mode_is_left_and_entered_again():
    class Zeroing(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            return 0 if function is torch.erf else function(*args, **kwargs or {})

    with torch.device("cpu"), Zeroing() as mode:
        assert overrides.entered_modes() == [mode]
        with ExitStack() as until:
            overrides.leave_modes([mode], until)
            assert torch.erf(torch.ones(())) > 0
        assert torch.erf(torch.ones(())) == 0


def test_only_users_load_hooks_count():
    model = nn.Sequential(nn.BatchNorm1d(2), nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)))
    assert not reads_checkpoints(model) and not acts_after_loading(model)
    model[0].register_load_state_dict_post_hook(lambda *_: None)
    assert not reads_checkpoints(model) and acts_after_loading(model)
    model[0].register_load_state_dict_pre_hook(lambda *_: None)
    assert reads_checkpoints(model)
