import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def validate():
    """Runs the real `tspec validate`, and gives its exit status and all that it printed."""

    def run(*paths, **options):
        command = [Path(sys.executable).with_name("tspec"), "validate", *paths]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
        assert "Traceback" not in done.stdout
        return done.returncode, done.stdout

    return run
