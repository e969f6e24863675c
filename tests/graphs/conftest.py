"""These run under scripts/with_torch.py."""

import os
import subprocess
import sys

import pytest
import torch

import willrun.torch


@pytest.fixture(autouse=True)
def fresh_dynamo(monkeypatch):
    monkeypatch.setenv("WILLRUN_WRAPPERS", "0")  # whatever the developer's cache holds
    monkeypatch.setenv("WILLRUN_LARGE_KERNELS", "all")  # and no measurement
    torch._dynamo.reset()
    willrun.torch.clear_report()
    torch.manual_seed(0)


@pytest.fixture
def run_program(put):
    """Runs Python source in a process of its own."""

    def run(source, **variables):
        command = [sys.executable, put(source, "program.py")]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
