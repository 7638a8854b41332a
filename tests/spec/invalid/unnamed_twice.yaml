op: torch.abs
---
op: torch.neg
#< takes its file's stem, so give it a `name`
