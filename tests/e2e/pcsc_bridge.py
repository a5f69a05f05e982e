"""Runs a terminal's command, and carries its APDUs from port 7200 to the first PC/SC reader."""

import socket
import subprocess
import sys
import time

from smartcard.Exceptions import SmartcardException
from smartcard.pcsc.PCSCExceptions import BaseSCardException
from smartcard.System import readers


def first_success(attempt):
    while True:
        try:
            return attempt()
        except (SmartcardException, BaseSCardException, IndexError):
            time.sleep(0.02)


def connect_to_card():
    card = readers()[0].createConnection()
    card.connect()
    return card


first_success(lambda: readers()[0])
listener = socket.create_server(("127.0.0.1", 7200))
subprocess.Popen(sys.argv[1:])
while True:
    terminal = listener.accept()[0].makefile("rwb")
    card = first_success(connect_to_card)
    while length := terminal.read(2):
        message = terminal.read(int.from_bytes(length, "big"))
        if message == b"\x04":
            response = card.getATR()
        elif len(message) > 1:
            data, *status = card.transmit(list(message))
            response = data + status
        else:
            continue
        terminal.write(len(response).to_bytes(2, "big") + bytes(response))
        terminal.flush()
    card.disconnect()
