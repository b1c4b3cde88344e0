"""One benchmark executable, as it describes itself and plans its cases."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from matchbench.errors import InputError, UnsupportedError, suggest
from matchbench.running.study import Study, check_grid_size
from matchbench.running.study_file import Options
from matchbench.schedulers.interface import leave_job
from matchbench.shell import quote_output, run_briefly


class Option(BaseModel):
    name: str
    type: str
    role: str
    param: str | None
    own_syntax: bool
    alias: bool


class DeclaredMetric(BaseModel):
    name: str
    title: str
    unit: str
    better: str
    main: bool
    gated: bool
    plotted: bool
    needs_probe: str
    ideal_fact: str = ""
    from_replay: str = ""


class Description(BaseModel):
    """What --describe prints."""

    benchmark: str
    threaded: bool
    options: list[Option]
    metrics: list[DeclaredMetric]
    descriptor: dict[str, Any]


class Needs(BaseModel):
    ranks: int  # 0 for a program that needs no launcher
    threads: int  # on the busiest rank
    runtime: str


class PlannedCase(BaseModel):
    params: dict[str, Any]
    needs: Needs


class CannotRunError(InputError):
    """The options are good, but the program was built on a library that lacks what they ask."""

    def __init__(self, study: Study, message: str) -> None:
        super().__init__(f"{study.path}: {message}")
        self.reason = message.partition(": ")[2]  # without the program's name


class Program:
    def __init__(self, study: Study, path: Path, env: Mapping[str, str]) -> None:
        self.path, self._study, self._env = path, study, leave_job(env)
        self.description = self._describe()
        self._options = {
            option.name.replace("_", "-"): option
            for option in self.description.options
            if option.role != "control"
        }

    def _describe(self) -> Description:
        done = run_briefly([self.path, "--describe"], self._env)
        if done.returncode == 127:
            raise InputError(f"{self._study.path}: cannot run {quote_output(done.stderr)}")
        try:
            return Description.model_validate_json(done.stdout)
        except ValidationError:
            raise InputError(
                f"{self._study.path}: {self.path} does not answer --describe as a benchmark on "
                "this version's harness does; rebuild it, or run it as a [[command]]"
            ) from None

    def spell(self, options: Options, lists_allowed: bool = True) -> list[str]:
        words = []
        for key, values in options.items():
            where = f"{self._study.path}: option '{key}' of {self.description.benchmark}"
            if key not in self._options:
                raise InputError(f"{where} is unknown{suggest(key, self._options)}")
            option = self._options[key]
            if len(values) > 1 and not (lists_allowed and option.param):
                raise InputError(f"{where} takes one value here, not a list")
            if option.type == "shape" and not option.own_syntax and len(values) > 1:
                values = [value.replace(",", "x") for value in values]  # commas part the list
            words.append(f"--{option.name}={','.join(values)}")
        return words

    def plan(self, words: list[str], ranks: int) -> list[PlannedCase]:
        """With 0 ranks, each case says how many it needs."""
        command = [str(self.path), *words, "--plan", f"--plan-ranks={ranks}", "--json=-"]
        done = run_briefly(command, self._env)
        if done.returncode == UnsupportedError.status:
            raise CannotRunError(self._study, done.stderr.strip())
        if done.returncode != 0:
            raise InputError(f"{self._study.path}: {done.stderr.strip()}")
        cases = done.stdout.splitlines()[1:-1]  # between the run record and the end record
        check_grid_size(self._study, len(cases))
        return [PlannedCase.model_validate(json.loads(line)) for line in cases]

    def spell_case(self, options: Options, params: Mapping[str, Any]) -> list[str]:
        """The arguments that run exactly one of the cases which those options span."""
        fixed = {
            key: values
            for key, values in options.items()
            if not self._options[key].param and not self._options[key].alias
        }
        for key, option in self._options.items():
            value = params.get(option.param or "")
            if isinstance(value, bool):
                fixed[key] = ["on" if value else "off"]
            elif value is not None:
                fixed[key] = [str(value)]
        return self.spell(fixed)
