"""No false alarms: the whole library and all the correct kernels pass. Each class is one run, in one xdist worker."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def class_for(*folders):
    files = sorted(file for folder in folders for file in (ROOT / folder).rglob("[!_]*.yaml"))
    assert files

    class Tests:
        @pytest.fixture(scope="class")
        @staticmethod
        def outcome(module_project):
            return module_project.tspec("run", *(ROOT / folder for folder in folders), timeout=1800)

        def test_the_run_passes(self, outcome):
            assert outcome.status == 0, outcome.output

        @pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}/{file.stem}")
        def test_each_spec_is_judged_and_passes(self, outcome, module_project, file):
            specs = [spec for spec in outcome.report["specs"] if (module_project.folder / spec["path"]).samefile(file)]
            assert specs
            for spec in specs:
                if {case["kind"] for case in spec["cases"]} not in ({"no_package"}, {"no_device"}):
                    assert spec["status"] in ("passed", "xfailed"), spec["name"]

    return Tests


TestAten = class_for("specs/aten")
TestRestOfLibrary = class_for("specs/examples", "specs/fused", "specs/metrics")
TestCorrectKernels = class_for("tests/correct_kernels")
TestSoundKernels = class_for("tests/sound_kernels")
