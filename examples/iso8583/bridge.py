"""Bridges ISO 8583 (1987) to the routes of `swittest poi --host`.

It takes 0100, 0200, 0400 and 0420 messages over TCP. Each has its length in two bytes before it, a binary bitmap,
ASCII fields, and a binary PIN block and field 55. Change SPEC and the framing to your acquirer's dialect.
"""

import argparse
import copy
import json
import socketserver
import urllib.error
import urllib.request
from typing import TypedDict

import iso8583
from iso8583.specs import default

SPEC = copy.deepcopy(default)
SPEC["52"].update(data_enc="b", max_len=8)
SPEC["55"].update(data_enc="b")

ROUTES = {"0100": "authorization", "0200": "authorization", "0400": "reversal", "0420": "reversal"}
# An answer repeats these fields of its request.
ECHOED = ("2", "3", "4", "7", "11", "12", "13", "37", "41", "42", "49")
APPROVED = "00"
INVALID_TRANSACTION = "12"
ISSUER_UNAVAILABLE = "91"
SYSTEM_ERROR = "96"

Message = dict[str, str]


class HostReply(TypedDict, total=False):
    response_code: str
    icc_data: str


def ask_swittest(url: str, request: Message) -> HostReply:
    route = ROUTES.get(f"{request['t'][:3]}0")  # a repeat ends in 1
    if route is None:
        return {"response_code": INVALID_TRANSACTION}
    keys = {"55": "icc_data", "2": "pan", "4": "amount", "52": "pin_block"}
    # A request without field 55 is passed on too, so that swittest knows of it.
    body = {"icc_data": ""} | {key: request[field] for field, key in keys.items() if field in request}
    post = urllib.request.Request(f"{url}/{route}", json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(post, timeout=30) as response:
            reply: HostReply = json.load(response)
            return reply
    except urllib.error.HTTPError as error:
        return {"response_code": ISSUER_UNAVAILABLE if error.code == 504 else SYSTEM_ERROR}
    except OSError:
        return {"response_code": SYSTEM_ERROR}


def answer(url: str, request: Message) -> Message:
    reply = ask_swittest(url, request)
    response = {field: request[field] for field in ECHOED if field in request}
    response["t"] = f"{request['t'][:2]}{int(request['t'][2]) + 1}0"
    response["39"] = reply.get("response_code", APPROVED)
    if icc_data := reply.get("icc_data"):
        response["55"] = icc_data
    return response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:8583", help="where the terminal connects")
    parser.add_argument("--swittest", default="http://127.0.0.1:7300", help="the address in swittest poi --host")
    arguments = parser.parse_args()

    class Connection(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            while length := self.rfile.read(2):
                request, _ = iso8583.decode(self.rfile.read(int.from_bytes(length, "big")), SPEC)
                response, _ = iso8583.encode(answer(arguments.swittest, request), SPEC)
                self.wfile.write(len(response).to_bytes(2, "big") + response)

    host, port = arguments.listen.rsplit(":", 1)
    socketserver.ThreadingTCPServer.allow_reuse_address = True
    with socketserver.ThreadingTCPServer((host, int(port)), Connection) as server:
        print(f"listening on port {server.server_address[1]}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
