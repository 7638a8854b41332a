"""`tspec locate`: takes a failing case apart, and judges each part alone as a spec of its own.

`dissection` and what it imports run in a worker, and write those specs. `run`, `search` and `bench` import no torch.
"""
