import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sweep.files import discard_drafts, replacing, write_whole

WRITE = "import pathlib, sys, sweep.files; sweep.files.write_whole(pathlib.Path(sys.argv[1]), sys.argv[2])"


def test_a_write_that_fails_half_way_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("old")
    full_disk = subprocess.run(
        [sys.executable, "-B", "-c", WRITE, path, "x" * 100],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        capture_output=True,
    )
    assert b"File too large" in full_disk.stderr
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "new.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"runs.csv": "old"}


def test_a_link_stays_a_link_and_its_target_keeps_its_mode(tmp_path):
    target, link = tmp_path / ("long" * 63), tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target.name)
    write_whole(link, os.fsdecode(b"caf\xe9 \xc3\xa9\r\n"))
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == ("caf\\udce9 é\r\n".encode(), 0o600)


def test_the_draft_of_a_killed_writer_can_be_discarded(tmp_path):
    killed = "import os, pathlib, sweep.files\nwith sweep.files.replacing(pathlib.Path('state[1].zip')): os._exit(0)"
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=True)
    (tmp_path / "other.partial").touch()
    assert len(list(tmp_path.iterdir())) == 2
    discard_drafts(tmp_path / "state[1].zip")
    assert [file.name for file in tmp_path.iterdir()] == ["other.partial"]


def test_a_named_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        write_whole(pipe, "whole")
    assert received.result() == "whole"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_added_to_even_where_it_is_a_file(tmp_path, name):
    (tmp_path / "log").write_text("earlier ")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([sys.executable, "-c", WRITE, name, "whole"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "earlier whole"
