"""Stands in for a script that the server runs. Its arguments are the server's socket, and the script's command line."""

import _signal  # `signal` and `socket` would double the time that this takes
import _socket
import marshal
import os
import struct
import sys

ours, theirs = _socket.socketpair()
request = marshal.dumps((sys.argv[2:], os.getcwd(), dict(os.environ)))  # noqa: PTH109
files = struct.pack("4i", 0, 1, 2, theirs.fileno())
_socket.socket(fileno=int(sys.argv[1])).sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
theirs.close()
code = int(ours.recv(16))
if code < 0:
    if code != -_signal.SIGKILL:
        _signal.signal(-code, _signal.SIG_DFL)
    os.kill(os.getpid(), -code)
sys.exit(code)
