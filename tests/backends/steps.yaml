{extends: _decoder.yaml, name: right, backend: [eager, executorch, xnnpack], dtype: float32}
---
{extends: _decoder.yaml, name: wraps, init: {fault: wraps}}
---
{extends: _decoder.yaml, name: wraps_on_executorch, init: {fault: wraps}, backend: executorch, cases: 1}
---
{extends: _decoder.yaml, name: forgets, init: {fault: forgets}}
