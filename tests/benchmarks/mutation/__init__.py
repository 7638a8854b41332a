"""The parts of mutants.py. Importing this package prepares the process, and so must come before importing torch."""

import os
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
sys.path.append(str(TESTS))

from triton_kernels.test_interpreter import INTERPRETER, PACKAGES  # noqa: E402

# Triton's interpreter needs the older NumPy that lies beside it.
sys.path.insert(0, str(PACKAGES))
os.environ.update(INTERPRETER)
