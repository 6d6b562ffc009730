"""The sandbox's side of `linux/handover.rs`, for a program that has no helper.

Its arguments are the ports, joined by commas, and the command. The modules are the built-in ones, which load at once.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys


def main(ports: str, command: "list[str]") -> None:
    supervisor = _socket.socket(fileno=posix.dup(0))
    for port in ports.split(","):
        for family, address in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            try:
                listener = _socket.socket(family)
                listener.bind((address, int(port)))
            except OSError:
                continue
            listener.listen(128)
            file = listener.fileno().to_bytes(4, sys.byteorder)
            supervisor.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, file)])
    stdin = int.from_bytes(supervisor.recvmsg(1, _socket.CMSG_SPACE(4))[1][0][2], sys.byteorder)
    posix.dup2(stdin, 0)
    posix.close(stdin)
    # Python ignores these, and the command would inherit that.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    posix.execv(command[0], command)


main(sys.argv[1], sys.argv[2:])
