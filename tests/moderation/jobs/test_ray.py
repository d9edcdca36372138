"""Jobs on a real Ray cluster with two workers.

Ray probes cloud metadata addresses even with its usage statistics off, so all of it runs in a network namespace that
has loopback alone.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from biasfix.moderation.jobs import cluster
from biasfix.moderation.jobs.task import Task
from support import vllm
from support.command import COMMAND, run
from support.samples import BIASED, CLEAN, ROOT, save, written
from support.tiny_pack import TINY

pytestmark = pytest.mark.slow

HEAD = "127.0.0.1:6379"
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "HF_HUB_OFFLINE": "1"}
ON_LOOPBACK |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
RAY = [str(Path(sys.executable).with_name("ray")), "start", "--block", "--node-ip-address", "127.0.0.1"]


@contextmanager
def running(command, log, ready):
    env = os.environ | ON_LOOPBACK | {"PYTHONUNBUFFERED": "1"}
    with log.open("wb") as out, subprocess.Popen(command, env=env, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + 300
            while ready not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
                time.sleep(0.2)
            yield process
        finally:
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.terminate()
            for survivor in psutil.wait_procs(family, timeout=10)[1]:
                survivor.kill()


@pytest.fixture(scope="module")
def head():
    """The cluster's only node. On loopback, Ray cannot join others."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace (unshare and ip), to keep Ray on loopback")
    run("download")  # while there is still a network
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, as a socket's path must be
        small = "--head --num-cpus 2 --object-store-memory 200000000 --include-dashboard false --disable-usage-stats"
        command = [*ISOLATED, *RAY, *small.split(), "--temp-dir", folder]
        with running(command, Path(folder, "log"), "Ray runtime started") as process:
            yield psutil.Process(process.pid)


@pytest.fixture
def inside(head):
    """The words that put a command inside the cluster's network namespace."""
    return ["nsenter", "--target", str(head.pid), "--user", "--net", "--preserve-credentials"]


def on_ray(inside, *arguments, address=HEAD, status=0):
    return run(*arguments, "--ray", address, before=inside, env=ON_LOOPBACK, status=status)


@pytest.fixture
def corpus(tmp_path):
    texts = [row["text"] for pair in zip(written("zh")[:60], written("en")[:60], strict=True) for row in pair]
    return save(tmp_path / "in.jsonl", [{"id": n, "text": text} for n, text in enumerate([*texts, "", None, ["a"]])])


def test_two_workers_give_the_same_rows_in_the_same_order(head, inside, corpus):
    local = run("classify", corpus, status=3)  # first, since Ray's workers cannot download the models
    command = [*inside, *COMMAND, "classify", corpus, "--ray", HEAD]
    with (
        corpus.with_name("out").open("wb") as out,
        subprocess.Popen(command, env=os.environ | ON_LOOPBACK, stdout=out, stderr=subprocess.PIPE, text=True) as job,
    ):
        workers = set()
        while job.poll() is None:
            for child in head.children(recursive=True):
                with suppress(psutil.Error):
                    if "_Actor" in " ".join(child.cmdline()):
                        workers.add(child.pid)
            time.sleep(0.2)
        stderr = job.stderr.read()
    assert (job.returncode, corpus.with_name("out").read_bytes()) == (3, local.stdout), stderr
    varying = re.compile("a second|has constructor arguments in the object store")  # progress, and Ray Data's own note
    assert [line for line in stderr.splitlines() if not varying.search(line)] == local.stderr.splitlines()
    assert len(workers) == 2


def test_a_rewrite_with_markup_and_a_policy(inside, tmp_path):
    (tmp_path / "a.md").write_text("\n".join([f"**{BIASED['zh']}**", "```", BIASED["zh"], "```", BIASED["en"]]))
    policy = save(tmp_path / "policy.json", {"format": 1, "allowed": [BIASED["en"]]})
    options = tmp_path / "a.md", *TINY, "--policy", policy
    on_ray(inside, "rewrite", *options, "-o", tmp_path / "out.md", "--ray-workers", "1")
    assert (tmp_path / "out.md").read_bytes() == run("rewrite", *options).stdout != (tmp_path / "a.md").read_bytes()


WARNED = """
import sys, time, biasfix, ray

def warn(stage, done, total):
    if done:  # as a node does when it is short of memory or disk
        ray._private.utils.push_error_to_driver(ray._private.worker.global_worker, "test", "a node's warning")
        time.sleep(1)

biasfix.detect_files(None, "-", text=sys.argv[3:], pack=sys.argv[1], ray=sys.argv[2], ray_workers=1, progress=warn)
"""


def test_rays_own_warnings_stay_out_of_the_rows(inside):
    command = [*inside, sys.executable, "-c", WARNED, TINY[1], HEAD, *BIASED.values()]
    done = subprocess.run(command, env=os.environ | ON_LOOPBACK, capture_output=True, text=True, cwd=ROOT / "toolkit")
    assert done.stdout == run("detect", *TINY, stdin="\n".join(BIASED.values())).stdout.decode()
    assert "a node's warning" in done.stderr


STOPPED = """
import os, signal, sys
from biasfix.cli import main, messages

messages._ProgressLog.__call__ = lambda self, stage, done, total: done and os.kill(os.getpid(), signal.SIGTERM)
main(sys.argv[1:])
"""


def test_a_schedulers_stop_says_how_to_resume(inside, corpus):
    arguments = "detect", *TINY, corpus, "-o", corpus.with_name("out.jsonl"), "--ray", HEAD, "--ray-workers", "1"
    command = [*inside, sys.executable, "-c", STOPPED, *arguments]
    done = subprocess.run(command, env=os.environ | ON_LOOPBACK, capture_output=True, text=True, cwd=ROOT / "toolkit")
    assert done.returncode == 130 and "--resume" in done.stderr, done.stderr


def test_the_key_is_not_in_what_ray_logs_of_an_actors_arguments(monkeypatch):
    """Ray is not started here."""
    from ray.data._internal.metadata_exporter import sanitize_for_struct

    monkeypatch.setenv("VLLM_API_KEY", "a-key")
    plan = cluster.Cluster("auto", Task("detect", engine="vllm"), pack=None, workers=None)
    assert "a-key" in plan.environment.variables.values()
    assert "a-key" not in str(sanitize_for_struct((plan.task, plan.environment)))


@vllm.needs_vllm
def test_the_vllm_engine(inside, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", vllm.KEY)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "in.txt").write_text("\n".join([*BIASED.values(), *CLEAN.values()]))
    with vllm.serving(tmp_path / "log", inside) as (_, url):
        arguments = "rewrite", tmp_path / "in.txt", "--engine", "vllm", "--url", url, "--temperatures", "0"
        done = [on_ray(inside, *arguments, "--format", "jsonl"), run(*arguments, "--format", "jsonl", before=inside)]
    on_cluster, direct = ([json.loads(line) for line in result.stdout.splitlines()] for result in done)
    assert [row["rewrite"] for row in on_cluster] == [vllm.nearly(row["rewrite"]) for row in direct]
    assert len(on_cluster) == 4
    assert [row["bias"]["score"] for row in on_cluster] == pytest.approx(
        [row["bias"]["score"] for row in direct], abs=1e-3
    )


STAND_IN = """
import signal
from support.relay import answering
from support.vllm import cards, completion

def answer(path, request, headers):
    if headers.get("Authorization") not in ("Bearer a-key", "Bearer unlucky"):
        return 401, {}
    if not request:
        return 200, cards()
    if headers["Authorization"] == "Bearer unlucky":
        return 404, {"error": {"message": "the adapter has gone"}}
    return 200, completion(request)

with answering(answer) as url:
    print(url, "ready")
    signal.pause()
"""


def test_workers_send_the_servers_key_and_report_its_failure(inside, tmp_path, corpus, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "a-key")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "toolkit"), str(ROOT / "tests")]))
    with running([*inside, sys.executable, "-c", STAND_IN], tmp_path / "log", "ready"):
        engine = "--engine", "vllm", "--url", (tmp_path / "log").read_text().split()[-2]
        direct = run("detect", corpus, *engine, before=inside, env=ON_LOOPBACK, status=3)
        assert on_ray(inside, "detect", corpus, *engine, status=3).stdout == direct.stdout
        monkeypatch.setenv("VLLM_API_KEY", "unlucky")
        failed = on_ray(inside, "detect", corpus, *engine, status=2).stderr
    assert "the adapter has gone" in failed.splitlines()[-1]
    assert "Traceback" not in failed


@pytest.mark.parametrize(("address", "expected"), [("127.0.0.1:9", "ray start"), ("ray://127.0.0.1:9", "HOST:PORT")])
def test_a_wrong_address_is_refused_at_once(inside, address, expected):
    message = on_ray(inside, "detect", "--text", "a", address=address, status=2).stderr
    assert re.fullmatch(rf"biasfix: .*{expected}.*\n", message)


def test_asking_for_gpus_on_a_cluster_without_any_is_refused(inside, monkeypatch):
    monkeypatch.setenv("BIASFIX_DEVICE", "cuda")
    message = on_ray(inside, "detect", *TINY, "--text", "a", status=2).stderr
    assert "the cluster has no GPU" in message.splitlines()[-1]


@pytest.mark.parametrize(
    ("device", "precision", "workers_device", "workers"),
    [("", "float32", "cpu", 8), ("cuda:1", None, "cuda", 2), ("cuda", "int8", "cuda", 8), ("mps", None, "mps", 8)],
)
def test_workers_get_this_machines_device_and_gpus_only_for_cuda(
    monkeypatch, device, precision, workers_device, workers
):
    """Ray is not started here."""
    monkeypatch.setenv("BIASFIX_DEVICE", device)
    task = Task("detect", precision=precision)
    plan = cluster.Cluster("auto", task, pack=None, workers=None)
    assert plan.worker_count({"CPU": 8, "GPU": 2}) == workers
    monkeypatch.setenv("BIASFIX_DEVICE", "cuda:7")  # the node's own setting
    cluster._Actor(task, {}, "", plan.environment)
    assert os.environ["BIASFIX_DEVICE"] == workers_device
