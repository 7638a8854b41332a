op: torch.abs
dtype: bflaot16
#      ^ did you mean `bfloat16`?
