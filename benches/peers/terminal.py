"""A terminal on one open connection: a Robot Framework library, and the driver of OpenHTF's plug."""

import json
import socket
import struct
from typing import BinaryIO


class Terminal:
    ROBOT_LIBRARY_SCOPE = "GLOBAL"

    def __init__(self, address: str) -> None:
        self._address = address
        self._link: tuple[socket.socket, BinaryIO] | None = None
        self._xid = 0

    def start_payment(self) -> int:
        """Makes one payment, and gives the status code of the reply."""
        connection, replies = self._link or self._connect()
        self._xid += 1
        request = json.dumps({"header": {"xid": self._xid, "mid": 1003}, "payload": {}})
        connection.sendall(b"swittest" + struct.pack(">I", len(request)) + request.encode())
        (length,) = struct.unpack(">8xI", replies.read(12))
        return int(json.loads(replies.read(length))["payload"]["status"]["code"])

    def payment_should_succeed(self) -> None:
        code = self.start_payment()
        if code != 0:
            raise AssertionError(f"the terminal answered with code {code}")

    def _connect(self) -> tuple[socket.socket, BinaryIO]:
        host, port = self._address.rsplit(":", 1)
        connection = socket.create_connection((host, int(port)))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link = (connection, connection.makefile("rb"))
        return self._link
