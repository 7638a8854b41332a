"""Starts torch's `lazy` device."""

import torch._lazy.ts_backend

torch._lazy.ts_backend.init()
