"""Gives the toy device a sigmoid of its own, which is a little off."""

import torch

aten = torch.library.Library("aten", "IMPL")
aten.impl("sigmoid", lambda x: (x.cpu().sigmoid() + 1e-3).to(x.device), "PrivateUse1")
