"""What a case calls, with which arguments and in what memory: the op here, and its reference in `reference`."""
