"""`tspec gap`. `run` belongs to the command, and the rest runs in a worker.

`measuring` compares layers. `submodules`, `onnx_layers` and `pte_layers` each find them in one kind of model.
"""
