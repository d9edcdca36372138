"""How many threads the models get."""

import os
import subprocess
import sys

import pytest

from support.samples import ROOT
from support.tiny_pack import TINY_BASES

PROGRAM = """
import sys
from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.bert import build_embedder
from biasfix.moderation.engines.int8.sessions import session
base = Base(sys.argv[1])
print(session(base, "mean", lambda graph: build_embedder(graph, base)).get_session_options().intra_op_num_threads)
"""
CGROUP_V1 = "mkdir cpu && echo 100000 > cpu/cpu.cfs_period_us && echo {} > cpu/cpu.cfs_quota_us"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "threads"),
    [
        ("echo 50000 100000 > cpu.max", 1),
        ("echo max 100000 > cpu.max", 0),  # 0 leaves the choice to ONNX Runtime
        (CGROUP_V1.format(100000), 1),
        (CGROUP_V1.format(-1), 0),
        ("echo 50000 100000 > cpu.max && export OMP_NUM_THREADS=3", 3),
    ],
)
def test_a_containers_cpu_quota_limits_the_threads(setup, threads):
    """A private mount shows the files that a container would have. It sets no real quota."""
    private = ["unshare", "-rm", "sh", "-c"]
    mount = "mount -t tmpfs quota /sys/fs/cgroup && cd /sys/fs/cgroup"
    if sys.platform != "linux" or subprocess.run([*private, mount]).returncode:
        pytest.skip("needs a mount namespace")
    if not 1 < len(os.sched_getaffinity(0)) == os.cpu_count():
        pytest.skip("needs all the cores of a machine that has several")
    script = f'unset OMP_NUM_THREADS && {mount} && {setup} && exec "$@"'
    command = [*private, script, "sh", sys.executable, "-c", PROGRAM, TINY_BASES / "encoder"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "toolkit")}, capture_output=True)
    assert done.stdout == b"%d\n" % threads, done.stderr
