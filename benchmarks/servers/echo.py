"""The floor for a large request: a raw socket that takes a whole message, then sends it back."""

import socket
import sys

import numpy as np

from benchmarks.servers import HOST

MESSAGE_BYTES = 64 << 20


def receive(connection: socket.socket, buffer: memoryview) -> bool:
    """Fill the buffer. False if the other end closed first."""
    while buffer and (count := connection.recv_into(buffer)):
        buffer = buffer[count:]
    return not buffer


if __name__ == "__main__":
    message = np.empty(MESSAGE_BYTES, np.uint8).data
    listener = socket.create_server((HOST, int(sys.argv[1])))
    while True:
        with listener.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while receive(client, message):
                client.sendall(message)
