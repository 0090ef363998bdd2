"""A gRPC client that writes HTTP/2 frame by frame, for what gRPC's library would not send."""

import socket

from local_cluster import PATIENCE

DATA, HEADERS, SETTINGS, PING = 0, 1, 4, 6
ACK, END_HEADERS = 1, 4
INITIAL_WINDOW_SIZE = 4
FRAME_BYTES = 16_384


def prefix(length):
    return b"\0" + length.to_bytes(4, "big")


class RawClient:
    """It gives its calls no window, so that no response can leave."""

    def __init__(self, address):
        host, port = address.split(":")
        self._socket = socket.create_connection((host, int(port)), timeout=PATIENCE)
        self._input = self._socket.makefile("rb")
        self._stream = -1
        self._socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + self._frame(
            SETTINGS, 0, 0, INITIAL_WINDOW_SIZE.to_bytes(2, "big") + bytes(4)))
        self.settle()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._input.close()
        self._socket.close()

    def open(self, path, data, **metadata):
        """Begins a call, whose headers and data leave in one write, and never ends its side."""
        self._stream += 2
        headers = {":method": "POST", ":path": path, "content-type": "application/grpc", **metadata}
        block = b"".join(b"\0%c%b%c%b" % (len(name), name.encode(), len(value), value.encode())
                         for name, value in headers.items())
        self._socket.sendall(self._frame(HEADERS, END_HEADERS, self._stream, block) + b"".join(
            self._frame(DATA, 0, self._stream, data[at:at + FRAME_BYTES])
            for at in range(0, len(data), FRAME_BYTES)))

    def settle(self):
        """Returns once the server has read all that was sent."""
        self._socket.sendall(self._frame(PING, 0, 0, bytes(8)))
        while True:
            head = self._input.read(9)
            self._input.read(int.from_bytes(head[:3], "big"))
            if (head[3], head[4]) == (SETTINGS, 0):
                self._socket.sendall(self._frame(SETTINGS, ACK, 0, b""))
            if (head[3], head[4]) == (PING, ACK):
                return

    @staticmethod
    def _frame(kind, flags, stream, payload):
        head = len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big")
        return head + payload
