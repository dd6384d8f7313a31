"""Several devices, several hosts, and every way in which a run can be stopped."""

import contextlib
import fcntl
import gzip
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from jax._src.clusters import ClusterEnv

import jaxdebias as jd
from jaxdebias.jobs.hosts import _devices_of_lone_task
from tests.support.marks import slow
from tests.support.processes import PATIENCE, finish, host_options, random_lines, start, wait_for

KILLS = 20 if os.environ.get("JAXDEBIAS_SLOW") else 2


@pytest.fixture
def translate(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count in (("short", 300), ("long", 3000), ("endless", 300_000)):
        Path(name).write_text("".join(f"{line}\n" for line in random_lines(count)))
    model = ["--model", saved("t5").folder, "--from", "en", "--to", "fr"]
    search = ["--beam", 3, "--max-length", 6, "--batch-size", 2, "--method", "c-hsr"]
    return ["translate", *model, *search]


def assert_same_lists(left, right):
    """Batches of other shapes round differently."""
    left, right = jd.NBest.load(left), jd.NBest.load(right)
    assert left.best_texts() == right.best_texts()
    scores = [[h.score for s in nbest for h in s.hypotheses] for nbest in (left, right)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_four_devices_and_two_hosts_equal_one_device(translate):
    def job(name):
        return [*translate, "-i", "short", "-o", name, "--nbest-out", f"{name}.jsonl"]

    finish(start(*job("one")))
    finish(start(*job("four"), devices=4))
    for host in [start(*job("two"), *options) for options in host_options(2)]:
        assert finish(host)[0] == ""  # A translation with no -o would go there.
    assert len(Path("one").read_text().splitlines()) == 300
    for name in ("four", "two"):
        assert Path(name).read_bytes() == Path("one").read_bytes()
        assert_same_lists(f"{name}.jsonl", "one.jsonl")
    assert not list(Path().glob("*unfinished*"))


def test_hosts_exchange_again_with_all_their_programs_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    script = """
import sys
from jaxdebias.jobs import hosts
address, count, index = sys.argv[2::2]
hosts.connect(address, int(count), int(index))
print(hosts.to_first_host(lambda: index, str))
"""
    for _ in range(2):
        first, second = (start(*options, program=("-c", script)) for options in host_options(2))
        assert "['0', '1']" in finish(first)[0]
        assert "[]" in finish(second)[0]
        assert list(tmp_path.glob("*-cache"))


@pytest.mark.parametrize("suffix", [pytest.param("", marks=slow), ".gz"])
def test_kills_at_random_moments_change_nothing(translate, suffix):
    texts, lists, journal = Path(f"out{suffix}"), Path(f"lists{suffix}"), f"out{suffix}.unfinished"
    job = [*translate, "-i", "long", "-o", texts, "--nbest-out", lists, "--resume"]

    def take_results():
        contents = [path.read_bytes() for path in (texts, lists)]
        texts.unlink()
        lists.unlink()
        return [gzip.decompress(content) if suffix else content for content in contents]

    def start_working():
        process = start(*job, "--signature")
        while not (line := process.stderr.readline()).startswith("model:"):
            assert line
        return process

    process, began = start_working(), time.monotonic()
    finish(process)
    duration, unbroken = time.monotonic() - began, take_results()
    assert unbroken[0].count(b"\n") == 3000

    rng, kills = random.Random(suffix), 0
    while kills < KILLS:
        process = start_working()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(rng.uniform(0, 0.8 * duration))
            duration *= 0.8  # It ended first: the timed run had to compile, and later ones do not.
        process.kill()
        kills += process.wait() == -signal.SIGKILL
        if texts.exists():
            assert take_results() == unbroken
    finish(start(*job))
    assert take_results() == unbroken
    assert not Path(journal).exists()
    assert not list(Path().glob(".unfinished*"))


def has_work_saved(journal="out.unfinished"):
    return Path(journal).exists() and Path(journal).stat().st_size > 60_000


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_the_old_output_and_the_work(translate, number, status):
    Path("out").write_text("old\n")
    # A shell's background jobs ignore Ctrl-C, and would hand that down.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start(*translate, "-i", "endless", "-o", "out")
    signal.signal(signal.SIGINT, inherited)
    wait_for(has_work_saved, process)
    process.send_signal(number)
    assert "Traceback" not in finish(process, status)[1]
    assert Path("out").read_text() == "old\n"
    assert has_work_saved()


def test_a_full_disk_is_named_and_leaves_no_output(translate):
    process = start(*translate, "-i", "endless", "-o", "out")
    wait_for(has_work_saved, process)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert "error: cannot write out.unfinished" in finish(process, 1)[1]
    assert not Path("out").exists()


def test_an_open_pipe_is_answered_at_once_and_a_closed_one_ends_the_run(translate):
    process = start(*translate, "--method", "length-norm")
    for line in ("Gate 12 is closed.", "Good morning."):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline().endswith("\n")
    process.stdout.close()
    print("OK", file=process.stdin, flush=True)
    assert process.wait(PATIENCE) == 141
    assert [line for line in process.stderr if "check the translation" not in line] == []


def test_a_lost_host_ends_the_other(translate):
    job = [*translate, "-i", "endless", "-o", "out"]
    first, second = (start(*job, *options) for options in host_options(2))
    wait_for(has_work_saved, first)
    second.kill()
    assert "another host was lost" in finish(first, 1)[1]
    assert has_work_saved()
    assert not Path("out").exists()


@slow
def test_a_host_that_loads_its_model_late_is_awaited(translate, saved):
    """Gloo gives up on a first exchange after 30 seconds. A lock on the file holds the host up."""
    late = Path(shutil.copytree(saved("t5").folder, "late"))
    job, options = [*translate, "-i", "short", "-o", "out"], host_options(2)
    ignored = signal.signal(signal.SIGIO, signal.SIG_IGN)  # Which tells of the wish to open it.
    with (late / "config.json").open("r+") as config:
        fcntl.fcntl(config, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        hosts = start(*job, *options[0]), start(*job, "--model", late, *options[1])
        wait_for(lambda: fcntl.fcntl(config, fcntl.F_GETLEASE) != fcntl.F_WRLCK, hosts[1])
        time.sleep(38)
    signal.signal(signal.SIGIO, ignored)
    for host in hosts:
        finish(host)
    assert len(Path("out").read_text().splitlines()) == 300


def test_a_retry_with_no_room_to_compile_ends_with_an_error(saved):
    script = f"""
import re, resource, jaxdebias as jd
translator = jd.Translator.from_pretrained({str(saved("t5").folder)!r})
translator.search(["OK"] * 4, beam_size=2, max_length=2)
used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20, -1))
translator.search(["OK"] * 4, beam_size=2, max_length=2, logits_hook=lambda scores, _: scores)
"""
    assert "out of memory for one sentence" in finish(start(program=("-c", script)), status=1)[1]


@slow
def test_a_real_memory_limit_halves_the_batch(saved):
    script = f"""
import re, resource, jaxdebias as jd
translator = jd.Translator.from_pretrained({str(saved("t5").folder)!r})
options = dict(beam_size=1024, max_length=400, logits_hook=lambda s, _: s.at[..., 1].add(99.0))
def search(batch_size):
    return translator.search(["OK"] * 64, batch_size=batch_size, **options).best_texts()
before = search(16)
for size in (8, 4, 2, 1):  # There will be no room to compile these.
    search(size)
used = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (used + 400 * 2**20, -1))
assert search(16) == before
"""
    assert "out of memory; trying again" in finish(start(program=("-c", script)))[1]


@pytest.mark.parametrize(("tasks", "devices"), [("2", [0, 1, 2, 3]), ("8", [0])])
def test_a_slurm_task_that_has_a_node_to_itself_takes_all_its_gpus(monkeypatch, tasks, devices):
    slurm = {
        "JOB_ID": "7",
        "STEP_NODELIST": "localhost",
        "NTASKS": tasks,
        "PROCID": "0",
        "LOCALID": "0",
        "STEP_NUM_NODES": "2",
    }
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    detect = ClusterEnv.auto_detect_unset_distributed_params  # What JAX makes of our answer.
    assert detect(None, None, None, _devices_of_lone_task(), None, 1)[3] == devices
