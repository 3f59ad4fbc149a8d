"""Real processes: killed, resumed, and training together."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas
import pytest
import torch
from helpers import PAIRS_FILE, ROWS, TINY, TINY_FLAGS, load, run_python

import bimpm_hf
import bimpm_hf.training.run
from bimpm_hf import InputError, Matcher
from bimpm_hf.cli import main


def kill_when(ready, *arguments, how=signal.SIGKILL, feed=None):
    command = [sys.executable, "-m", "bimpm_hf", *map(str, arguments)]
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits deafness
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c
    ) as process:
        try:
            process.stdin.write(feed or b"")
            deadline = time.monotonic() + 120
            while not ready():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.005)
            process.send_signal(how)
            return process.communicate(timeout=60)[1].decode()
        finally:
            process.kill()


@pytest.fixture
def many_pairs(tmp_path):
    """Enough for Muon, which keeps Adam's state beside its own."""
    rows = [(f"{first} {index}", second, label) for index in range(12) for first, second, label in ROWS]
    pandas.DataFrame(rows, columns=["text", "text_pair", "label"]).to_csv(tmp_path / "many.csv", index=False)
    return str(tmp_path / "many.csv")


def test_a_killed_run_resumes_to_the_same_weights(many_pairs, vectors, tmp_path, capsys):
    out = tmp_path / "out"
    command = ["train", many_pairs, f"--vectors={vectors}", "--epochs=4", "--batch-size=256", *TINY_FLAGS]
    kill_when(lambda: len(list(out.glob("checkpoints/checkpoint-*"))) > 1, *command, "--output", out)
    with pytest.raises(InputError, match="resume=True"):
        Matcher(out)
    assert main([*command, f"--output={out}"]) == 1
    assert main([*command, f"--output={out}", "--resume", "--seed=5"]) == 1
    assert "had other seed" in capsys.readouterr().err

    out = out.rename(tmp_path / "moved")
    # The same options, as Python spells them.
    config = dict(reversed(TINY.items()))
    bimpm_hf.train(
        Path(many_pairs), out, vectors=vectors, epochs=4, batch_size=256, config=config, resume=True
    )
    assert main([*command, f"--output={tmp_path / 'whole'}"]) == 0
    torch.testing.assert_close(
        load(out)[0].state_dict(), load(tmp_path / "whole")[0].state_dict(), atol=0, rtol=0
    )


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_interrupted_predictions_leave_the_earlier_ones(trained, tmp_path, how):
    out = tmp_path / "scores.csv"
    out.write_text("earlier")
    feed = (
        b"text,text_pair\n"
        + b"where is my order and when will it come,how much is the plan for a year\n" * 30_000
    )

    def written():
        return any(path.stat().st_size for path in tmp_path.glob(".*/*"))

    errors = kill_when(written, "predict", trained, "-", "--output", out, how=how, feed=feed)
    assert [path.read_text() for path in tmp_path.rglob("*.csv")] == ["earlier"]
    assert "Traceback" not in errors


def test_a_killed_export_leaves_no_model_and_can_be_repeated(trained, tmp_path, monkeypatch):
    kill_when(lambda: any(tmp_path.rglob("tokenizer.json")), "export", trained, "--output", tmp_path)
    assert not list(tmp_path.glob("[!.]*"))
    monkeypatch.setattr("bimpm_hf.exporting.folder.add_graphs", lambda *_: 0.0)  # slow, and tested elsewhere
    bimpm_hf.export(trained, tmp_path)
    assert not list(tmp_path.glob("*.partial"))
    assert (tmp_path / "config.json").is_file()


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_run_into_a_folder_is_refused_and_harms_nothing(vectors, tmp_path, monkeypatch, resume):
    def train():
        return bimpm_hf.train(PAIRS_FILE, tmp_path, vectors=vectors, epochs=1, config=TINY, resume=resume)

    def meanwhile(*arguments, fit=bimpm_hf.training.run.fit):
        with pytest.raises(InputError, match=r"Another run|unfinished run"):
            train()
        return fit(*arguments)

    monkeypatch.setattr("bimpm_hf.training.run.fit", meanwhile)
    train()
    assert Matcher(tmp_path).labels == ["not_duplicate", "duplicate"]
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize("room", [2_000, 30_000, 70_000])  # for the code, the weights, the optimizer
def test_a_full_disk_gets_one_line(vectors, tmp_path, capsys, room):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    command = ["train", str(PAIRS_FILE), f"--vectors={vectors}", "--epochs=1", f"--output={tmp_path}"]
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        status = main([*command, *TINY_FLAGS])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (status, "no room to write" in capsys.readouterr().err) == (1, True)
    assert not any(tmp_path.iterdir())


RANK = """
import os, sys, torch
from bimpm_hf.cli import main
from bimpm_hf.training import run

def recording(model, *args, fit=run.fit):
    settings = fit(model, *args)
    torch.save((settings, model.state_dict()), f"rank{os.environ['RANK']}.pt")
    return settings

run.fit = recording
sys.exit(main(sys.argv[1:] + ["--output", "out" + os.environ["RANK"]]))
"""


def test_two_processes_end_with_equal_weights_and_one_writes(many_pairs, vectors, tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        "--nproc_per_node=2",
        "--master_addr=127.0.0.1",
        "--local_addr=127.0.0.1",
        f"--master_port={port}",
    ]
    command = ["rank.py", "train", many_pairs, "--vectors", vectors, "--epochs=1", *TINY_FLAGS]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    result = run_python("-m", "torch.distributed.run", *launch, *command, cwd=tmp_path, env=loopback)

    (settings, first), (_, second) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert (settings["batch size"], settings["optimizer"]) == (64, "Muon and Adam")
    assert len(result.stdout.splitlines()) == 1
    assert Matcher(tmp_path / "out0").labels == ["not_duplicate", "duplicate"]
    assert not any((tmp_path / "out1").rglob("*.safetensors"))
