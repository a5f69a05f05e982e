"""Prints seeded random payments, with the cryptograms that pyemv computes for them."""

import json
import random

from pyemv import cvn, kd, sm

LENGTHS = {"9F02": 6, "9F03": 6, "9F1A": 2, "95": 5, "5F2A": 2, "9A": 3, "9C": 1, "9F37": 4}
rng = random.Random(0x9F26)
cases = []
for _ in range(200):
    key = rng.randbytes(16)
    # Beyond 16 digits, this class derives keys by option B.
    pan, psn = "".join(rng.choices("0123456789", k=rng.randint(12, 16))), f"{rng.randrange(100):02}"
    sent = {tag: rng.randbytes(length) for tag, length in LENGTHS.items()}
    aip, atc, iad = b"\x0c" + rng.randbytes(1), rng.randrange(1, 0x10000), rng.randbytes(rng.randint(1, 32))
    counter, approves = atc.to_bytes(2, "big"), rng.random() < 0.5
    card = cvn.VisaCVN18(key, key, key, pan, psn)
    arqc = card.generate_ac(*sent.values(), aip, counter, iad)
    update = bytes([0, 0x80 * approves, 0, 0])
    block = bytes.fromhex("841E000008")
    mac = sm.generate_command_mac(kd.derive_common_sk(card.icc_mk_ac, arqc), block + counter + arqc, 8)
    tags = {"5A": pan + "F" * (len(pan) % 2), "5F34": psn, "82": aip.hex(), "9F36": f"{atc - 1:04x}", "9F10": iad.hex()}
    cases.append(
        {
            "card": {"extends": "contact-sda", "issuer_master_key": key.hex(), "tags": tags},
            "issuer": {"decision": "approve" if approves else "decline", "scripts": "APPLICATION BLOCK"},
            "sent": {tag: value.hex() for tag, value in sent.items()},
            "arqc": arqc.hex(),
            "answer": "9108" + (card.generate_arpc(arqc, counter, update) + update).hex() + "720f860d" + (block + mac).hex(),
        }
    )
print(json.dumps(cases))
