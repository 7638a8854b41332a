{extends: _double.yaml, name: right, op: "kernels.py:right"}
---
{extends: _double.yaml, name: one_wrong_config, op: "kernels.py:one_wrong_config"}
---
{extends: _double.yaml, name: pinned, op: "kernels.py:one_wrong_config", autotune: 1}
---
{extends: _double.yaml, name: wrong_config_pruned, op: "kernels.py:wrong_config_pruned"}
---
{extends: _double.yaml, name: forgets_reset, op: "kernels.py:forgets_reset"}
---
{extends: _double.yaml, name: resets, op: "kernels.py:resets"}
