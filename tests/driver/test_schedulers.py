"""The hosts of a job under the schedulers that only count them."""

import os

import pytest

from driving import matchbench, write_script, write_study
from matchbench.errors import InputError
from matchbench.schedulers.interface import Allocation, find_allocation

PREFIXES = ("SLURM_", "PBS_", "LSB_", "CSM_", "SGE_", "PE_", "JOB_ID", "FLUX_")
LARGE_LSF_JOB = "".join(f"host{number} 42 " for number in range(100))  # LSF ends it with a space
# It answers as flux-getattr(1) and flux-hostlist(1) say, for two hosts with two brokers each.
FLUX = """case "$*" in
"getattr security.owner") echo {owner} ;;
"hostlist --unique --count instance") echo 2 ;;
*) exit 1 ;;
esac"""


@pytest.fixture
def find_under(monkeypatch):
    for name in [name for name in os.environ if name.startswith(PREFIXES)]:
        monkeypatch.delenv(name)

    def find(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        return find_allocation()

    return find


@pytest.mark.parametrize(
    ("variables", "hosts", "cpus"),
    [
        ({"LSB_HOSTS": "a a b b"}, 2, None),
        ({"LSB_MCPU_HOSTS": LARGE_LSF_JOB}, 100, None),
        ({"LSB_MCPU_HOSTS": "a 1 b 8 a 1 c 8"}, 3, None),
        ({"LSB_MCPU_HOSTS": "a 1 b 8 c 8"}, 3, None),
        ({"LSB_MCPU_HOSTS": f"batch2 1 {LARGE_LSF_JOB}", "CSM_ALLOCATION_ID": 5}, 100, 42),
        ({"LSB_HOSTS": "batch3 a a b b", "CSM_ALLOCATION_ID": 5}, 2, 2),
        ({"LSB_MCPU_HOSTS": "batch2 1", "CSM_ALLOCATION_ID": 5}, 1, None),
    ],
)
def test_lsf_counts_the_hosts_that_run_ranks(find_under, variables, hosts, cpus):
    assert find_under(LSB_JOBID=7, **variables) == Allocation("7", hosts, cpus)


@pytest.mark.parametrize("hosts", ["a 4 b", "a b"])
def test_a_damaged_list_of_lsf_is_named(find_under, hosts):
    with pytest.raises(InputError, match="LSB_MCPU_HOSTS does not hold pairs"):
        find_under(LSB_MCPU_HOSTS=hosts)


def test_grid_engine_counts_a_host_once_for_all_its_queues(find_under, tmp_path):
    assert find_under(SGE_ROOT="/opt/sge") == Allocation()
    assert find_under(JOB_ID=7) == Allocation("7", 1)
    lines = ["a 4 all.q@a UNDEFINED", "a 4 long.q@a UNDEFINED", "b 8 all.q@b 0,0:0,1", ""]
    (tmp_path / "pe_hostfile").write_text("\n".join(lines))
    assert find_under(PE_HOSTFILE=tmp_path / "pe_hostfile") == Allocation("7", 2)


def in_flux(tmp_path, program):
    write_script(tmp_path / "flux", program)
    return {"FLUX_URI": f"local://{tmp_path}/local-0", "PATH": f"{tmp_path}:{os.environ['PATH']}"}


def test_flux_counts_a_batch_jobs_instance_and_not_the_job_around_it(find_under, tmp_path):
    variables = in_flux(tmp_path, FLUX.format(owner=os.getuid()))
    found = find_under(**variables, FLUX_ENCLOSING_ID="f7", LSB_HOSTS="a b c d")
    assert found == Allocation("f7", 2)


def test_the_sites_own_flux_is_no_job_but_its_tasks_are(find_under, tmp_path, capsys):
    assert find_under(**in_flux(tmp_path, FLUX.format(owner=os.getuid() + 1))) == Allocation()
    assert find_under(FLUX_JOB_ID="f8", FLUX_JOB_NNODES=3) == Allocation("f8", 3)
    assert capsys.readouterr().err == ""


def test_a_flux_that_does_not_answer_is_named_once(find_under, tmp_path, capsys):
    variables = in_flux(tmp_path, "echo 'flux_open: Connection refused' >&2; exit 1")
    assert find_under(**variables) == find_under() == Allocation()
    (message,) = capsys.readouterr().err.splitlines()
    assert "Connection refused" in message and "--hosts" in message


def test_the_hosts_of_a_job_reach_the_launcher(tmp_path):
    study = write_study(tmp_path, '[[command]]\nname = "c"\nranks = 4\ncommand = ["true"]\n')
    words = ["--dry-run", "--launcher", "flux run -N {hosts} -n {ranks}", "--out", tmp_path / "out"]
    result = matchbench("run", study, *words, env=in_flux(tmp_path, FLUX.format(owner=os.getuid())))
    assert "flux run -N 2 -n 4" in result.out, result.err
