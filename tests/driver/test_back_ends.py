"""A new instrument or scheduler is one new module, and no other file of the driver changes."""

import json
import os
import shutil

import pytest

from driving import DRIVER, DRIVER_ENV, read_launches, write_script, write_study
from support import ROOT, run

INSTRUMENT = """
from matchbench.instruments.interface import Attachment, Instrument, Matcher, Measure

class Toy(Instrument):
    name = pml = "toy"
    measures = frozenset({Measure.SEARCHES})
    matcher = Matcher(engines=("stock", "clockwork"))
    variables = ["TOY_SPRING"]

    def load(self, stack, source=None):
        return stack.env | {"TOY_LOADED": "7"}

    def attach(self, stack, request):
        return Attachment({"TOY_PROFILE": f"{request.engine} into {request.folder.name}"})

INSTRUMENT = Toy()
"""
SCHEDULER = """
import subprocess
from matchbench.schedulers.interface import Allocation, Scheduler

class Toy(Scheduler):
    name, preference, launcher, submitter = "Toy", 0, "toyrun", "toysub"

    def find_allocation(self, env):
        return Allocation(env["TOY_JOB"], 1, 37) if "TOY_JOB" in env else None

    def spell_launch(self, layout, pmi, variables, env):
        return ["toyrun", str(layout.ranks)]

    def can_bind(self):
        return False

    def count_minutes(self, time):
        return 60

    def spell_directives(self, request):
        return [f"#TOY nodes={request.nodes}"]

    def submit(self, folder, wait):
        return subprocess.run(["toysub", self.script_name], cwd=folder).returncode

SCHEDULER = Toy()
"""
COMMAND = "[[command]]\nname = 'app'\ncommand = ['printenv', '{}']\nfigure = '(\\d+)'\n"


@pytest.fixture
def driver_with(tmp_path):
    """Gives a function that runs a copy of the driver with that one more module."""

    def add(module, text):
        package = tmp_path / "copy/matchbench"
        shutil.copytree(ROOT / "driver/matchbench", package)
        (package / "suite").symlink_to(ROOT)
        (package / module).write_text(text)
        env = DRIVER_ENV | {"PYTHONPATH": str(package.parent)}
        env["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
        return lambda *words: run([*DRIVER, *words], env, cwd=tmp_path)

    return add


@pytest.mark.slow
def test_a_toy_instrument_serves_studies_profiles_and_doctor(tmp_path, driver_with):
    driver = driver_with("instruments/toy.py", INSTRUMENT)
    text = "launches = 1\n[[variant]]\nname = 'a'\nenv.TOY_SPRING = 1\nprobe = '{}'\n"
    study = write_study(tmp_path, text.format("none") + COMMAND.format("TOY_LOADED"))
    assert 'TOY_SPRING, which needs probe = "toy"' in driver("run", study, "--out", "out").err
    write_study(tmp_path, text.format("toy") + COMMAND.format("TOY_LOADED"))
    assert driver("run", study, "--out", "out").code == 0
    ((_, case, _),) = read_launches(tmp_path / "out")
    assert case["metrics"]["figure_of_merit"]["samples"] == [7]

    command = ["env", "OMPI_MCA_pml=toy", "printenv", "TOY_LOADED", "TOY_PROFILE"]
    result = driver("profile", "--out", "profile", "--engine", "clockwork", "--", *command)
    assert result.out.splitlines() == ["7", "clockwork into ranks"], result.err
    assert json.loads((tmp_path / "profile/profile.json").read_text())["probe_kind"] == "toy"
    assert "toy probe          fits, for runs under pml toy" in driver("doctor").out


@pytest.mark.slow
def test_a_toy_scheduler_submits_allocates_and_launches(tmp_path, driver_with):
    driver = driver_with("schedulers/toy.py", SCHEDULER)
    write_script(tmp_path / "bin/toysub", 'TOY_JOB=j1 exec bash "$1"')
    write_script(tmp_path / "bin/toyrun", 'TOY_RANKS=$1 exec mpirun.openmpi -np "$@"')
    study = write_study(tmp_path, "launches = 1\n" + COMMAND.format("TOY_RANKS"))
    result = driver("submit", study, "--out", "out", "--nodes", 1, "--launcher", "toyrun")
    assert result.code == 0, result.err
    assert "#TOY nodes=1" in (tmp_path / "out/job.sh").read_text()
    ((first, case, _),) = read_launches(tmp_path / "out")
    assert (first["launch"]["job"], case["metrics"]["figure_of_merit"]["samples"]) == ("j1", [2])
    job = json.loads((tmp_path / "out/study.json").read_text())["job"]
    assert job["the number of CPUs on a host"] == "37"
