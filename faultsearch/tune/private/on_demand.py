"""Stands in for one of the raylet's agents, each of which takes half a second of CPU to start.

Given a port and a command, it starts that agent when the raylet first calls, and the raylet then
calls again. It ends with the raylet, whereas an agent lingers for minutes after a kill.
"""

import select
import socket
import subprocess
import sys
from contextlib import ExitStack

if __name__ == "__main__":
    with ExitStack() as stack:
        if sys.argv[1:]:
            port, *command = sys.argv[1:]
            with socket.create_server(("127.0.0.1", int(port))) as listener:
                is_called = listener in select.select([sys.stdin, listener], [], [])[0]
            if is_called:
                stack.callback(subprocess.Popen(command, stdin=subprocess.PIPE).kill)
        sys.stdin.read()
