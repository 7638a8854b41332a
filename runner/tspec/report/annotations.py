"""Workflow commands, by which GitHub Actions shows a failure at its spec's line."""

import os
from pathlib import Path

from tspec.report.escaping import one_line
from tspec.report.findings import Finding
from tspec.report.text import block
from tspec.results import SpecResult

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotation(spec: SpecResult, finding: Finding) -> str:
    # GitHub looks a file up from the repository's root, which need not be the working folder.
    root = os.path.join(os.environ.get("GITHUB_WORKSPACE") or Path.cwd(), "")
    file = os.path.abspath(spec.path).removeprefix(root)
    properties = {"file": file, "line": str(spec.line), "title": f"{spec.name}: {finding.title}"}
    listed = ",".join(f"{key}={one_line(value).translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::error {listed}::{block(finding.title, finding.rows).translate(_IN_MESSAGE)}"
