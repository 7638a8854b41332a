# Calls that must raise. Each row is one op, and one case.
layout: contiguous
values: normal
raises: RuntimeError
tags: [aten, refusal]
