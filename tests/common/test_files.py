"""Output folders."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from oolong.common.errors import InputError
from oolong.common.files import atomic_folder, atomic_write, check_empty
from oolong.store.folder import Store

KILLED = """
import os, pathlib, sys
from oolong.common.files import atomic_folder
with atomic_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "half").touch()
    os.kill(os.getpid(), 9)
"""


def write_weights(path):
    save_file({"weight": np.zeros(1)}, path)


def fill(out):
    check_empty(out)
    with atomic_folder(out) as folder:
        write_weights(folder / "weights")


def contents(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.mark.parametrize("out", [".", "../empty", "../link"])
def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, monkeypatch, out):
    empty = tmp_path / "empty"
    (empty / "lost+found").mkdir(parents=True)  # as on a mount point
    (tmp_path / "link").symlink_to(empty)
    monkeypatch.chdir(empty)
    before = empty.stat().st_ino, tmp_path.stat().st_mtime_ns  # its parent may be read-only, or on another disk
    fill(Path(out))
    assert contents(Path()) == ["lost+found", "weights"]
    assert (empty.stat().st_ino, tmp_path.stat().st_mtime_ns) == before
    with pytest.raises(InputError, match="exists already"):
        check_empty(Path(out))


def test_a_link_to_a_folder_that_is_yet_to_be_made_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("scratch/model")
    fill(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and contents(tmp_path / "scratch") == ["model", "model/weights"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_kill_leaves_nothing_hidden_and_the_next_run_clears_it(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED, out]).returncode == -signal.SIGKILL
    assert out.exists() == exists and not list(tmp_path.rglob(".*"))
    fill(out)
    assert contents(tmp_path) == ["out", "out/weights"]


def test_two_writers_never_mix_their_files(tmp_path):
    with atomic_folder(tmp_path / "out") as folder:
        (folder / "first").touch()
        with pytest.raises(InputError, match="another process"):
            fill(tmp_path / "out")
    with pytest.raises(InputError, match="exists already"), atomic_folder(tmp_path / "out") as folder:
        (folder / "second").touch()
    assert contents(tmp_path) == ["out", "out/first"]


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o007, 0o660), (0o077, 0o600)])
def test_files_follow_the_umask(tmp_path, umask, mode):
    store = Store(tmp_path / "store")
    previous = os.umask(umask)
    try:
        fill(tmp_path / "out")
        with atomic_write(tmp_path / "checkpoint") as temporary:
            write_weights(temporary)
        write_weights(store.begin("key") / "weights")
        store.finish("key", {"kind": "pretrain"})
    finally:
        os.umask(previous)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.is_file()} == {mode}
