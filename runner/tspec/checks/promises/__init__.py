"""Each file here is the check of one promise. It runs in the cases that try that promise, after the ordinary checks.

There are three kinds, with what they share in a file each:

- `_other_inputs.py`: the planner gives the case unusual inputs, and the ordinary checks judge it.
- `_trials.py`: the op is called in another way, and the ordinary checks judge that call.
- `_assertions.py`: a function calls the op on other tensors, and compares that with its result on the case's own.

A check raises Skip where its promise does not apply. It may define `admit(case, prepare)`, which runs before the case.
"""
