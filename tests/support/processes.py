"""The command as a real process, for what cannot happen inside the test's own."""

import os
import random
import socket
import subprocess
import sys
import time

from tests.support.checkpoints import CORPUS

PATIENCE = 240
"""Seconds. It only keeps a broken test from hanging."""


def start(*arguments, devices=1, program=("-m", "jaxdebias"), **options):
    flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count={devices}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        env=os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"},
        encoding="utf-8",
        **pipes | options,
    )


def finish(process, status=0):
    """Its standard output and error."""
    try:
        output = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == status, output[1]
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.01)


def host_options(count):
    """For each process of a job over loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [
        ["--coordinator", address, "--processes", count, "--process-id", i] for i in range(count)
    ]


def random_lines(count):
    """With some empty ones, and some of two sentences."""
    rng, words = random.Random(0), " ".join(CORPUS[:3]).split()
    return [" ".join(rng.choices(words, k=rng.randrange(4))) for _ in range(count)]
