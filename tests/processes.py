"""Running a script in a process of its own."""

import subprocess
import sys
import textwrap

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or Linux's memory accounting")

PRELUDE = """
import os, resource, signal, threading
import numpy as np, synoro
from synoro import *  # Imports are lazy, and must not count as memory or take an interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with Ctrl-C ignored.
rng = np.random.default_rng(0)
def peak_megabytes():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1024
def limit_address_space(extra_megabytes):
    used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + extra_megabytes * 2**20, resource.RLIM_INFINITY))
"""


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
