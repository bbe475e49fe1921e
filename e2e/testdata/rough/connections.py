"""Holds that many connections to the sandbox's gateway, for a name that the policy refuses."""

import resource
import socket
import sys
import time

count = int(sys.argv[1])
resource.setrlimit(resource.RLIMIT_NOFILE, (2 * count, 2 * count))
address = (socket.gethostbyname("refused.test"), 80)
held = [socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(count)]
for connection in held:
    connection.connect_ex(address)
print(len(held), "are open", flush=True)
time.sleep(600)
