"""Sends one ISO 8583 message with cardutil, and prints the answer's type, response code and field 55."""

import socket
import sys

from cardutil import iso8583

port, kind, pan, amount, icc_data = sys.argv[1:]
FIELDS = {
    "2": {"field_type": "LLVAR", "field_length": 0},
    "4": {"field_type": "FIXED", "field_length": 12},
    "11": {"field_type": "FIXED", "field_length": 6},
    "39": {"field_type": "FIXED", "field_length": 2},
    "55": {"field_type": "LLLVAR", "field_length": 255, "field_processor": "ICC"},
}
request = {"MTI": kind, "DE2": pan, "DE4": amount, "DE11": "000123", "DE55": bytes.fromhex(icc_data)}
message = iso8583.dumps(request, iso_config=FIELDS)
with socket.create_connection(("127.0.0.1", int(port))) as connection:
    connection.sendall(len(message).to_bytes(2, "big") + message)
    stream = connection.makefile("rb")
    received = stream.read(int.from_bytes(stream.read(2), "big"))
# cardutil always has the secondary bitmap, which a message may leave out.
if received[4] < 0x80:
    received = received[:12] + bytes(8) + received[12:]
answer = iso8583.loads(received, iso_config=FIELDS)
print(answer["MTI"], answer["DE11"], answer["DE39"], answer.get("DE55", b"").hex())
