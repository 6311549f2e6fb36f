"""What keeps a slot's forks cheap, and its link to the coordinator whole."""

import socket
import subprocess
import sys
import threading

import pytest

from sweep.execution.link import Link, framed

DEAR = {"threading", "subprocess", "tempfile", "zipfile", "sqlite3", "socket", "email", "psutil", "numpy"}


def test_a_slot_loads_no_large_module_for_a_function_that_needs_none(bench):
    bench.write("train.py", "import sys\ndef train(run): print(*sys.modules); return 0")
    listing = "import sys; print(*sys.modules)"  # what an installed .pth file loads is not ours
    at_start = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True).stdout.split()
    for seed in range(2):  # the second run also sees what the slot loaded as it finished the first
        bench.train(task := bench.task("function", "train.py:train", seed=seed))
    loaded = set(bench.folder(task).log.read_text().split())
    assert "sweep.execution.supervisor" in loaded
    assert not DEAR & loaded - set(at_start)


def test_a_link_carries_messages_larger_than_its_buffer_and_notices_one_that_is_cut_short():
    ours, theirs = socket.socketpair()
    link, messages = Link(ours.detach()), [None, b"x" * 5_000_000, "key"]
    sender = Link(theirs.dup().detach())

    def send():
        for message in messages:
            sender.send(message)
        sender.close()
        with theirs:
            theirs.sendall(framed("lost")[:-1])

    threading.Thread(target=send).start()
    assert [link.receive() for _ in messages] == messages
    with pytest.raises(EOFError):
        link.receive()
    link.close()
