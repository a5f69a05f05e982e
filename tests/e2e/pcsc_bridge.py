"""Runs a terminal's command, and carries its APDUs from port 7200 to the first PC/SC reader.

It releases every second card only after the probe has removed it, which hides the removal from pcscd's polling.
With --card-stays, the probe never removes the card, and the bridge resets it for each connection.
"""

import itertools
import socket
import subprocess
import sys
import time
from pathlib import Path

from smartcard.Exceptions import SmartcardException
from smartcard.pcsc.PCSCExceptions import BaseSCardException
from smartcard.scard import SCARD_RESET_CARD
from smartcard.System import readers

VPCD_PORT = 35963
ESTABLISHED = "01"


def first_success(attempt):
    while True:
        try:
            return attempt()
        except (SmartcardException, BaseSCardException, IndexError):
            time.sleep(0.02)


def connect_to_card():
    card = readers()[0].createConnection()
    card.connect(disposition=SCARD_RESET_CARD if card_stays else None)
    return card


def connections_from_vpcd():
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return {remote for _, local, remote, state, *_ in rows if local.endswith(f":{VPCD_PORT:X}") and state == ESTABLISHED}


first_success(lambda: readers()[0])
listener = socket.create_server(("127.0.0.1", 7200))
card_stays = sys.argv[1] == "--card-stays"
subprocess.Popen(sys.argv[1 + card_stays :])
for releases_late in itertools.cycle([not card_stays, False]):
    terminal = listener.accept()[0].makefile("rwb")
    card = first_success(connect_to_card)
    this_card = connections_from_vpcd()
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
    while releases_late and this_card & connections_from_vpcd():
        time.sleep(0.001)
    card.disconnect()
