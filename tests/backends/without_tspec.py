"""Runs a script in a Python that cannot import tspec."""

import runpy
import sys

sys.modules["tspec"] = None
runpy.run_path(sys.argv[1], run_name="__main__")
