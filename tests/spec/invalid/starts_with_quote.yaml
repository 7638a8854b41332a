op: torch.abs
skip:
  - when: "special" in values
#                   ^ must be quoted as a whole
