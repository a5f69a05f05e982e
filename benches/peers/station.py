"""An OpenHTF station: a test for each payment, with a JSON record of each."""

import itertools
import os
import sys

import openhtf
from openhtf.output.callbacks import json_factory
from openhtf.plugs import BasePlug
from terminal import Terminal

# A plug lives for one test, and the connection must outlive it.
TERMINAL = Terminal(os.environ["DEVICE"])


class TerminalPlug(BasePlug):
    def start_payment(self) -> int:
        return TERMINAL.start_payment()


def payment(test: openhtf.TestApi, terminal: TerminalPlug) -> None:
    test.measurements["status_code"] = terminal.start_payment()


def main() -> int:
    measured = openhtf.measures(openhtf.Measurement("status_code").equals(0))(payment)
    test = openhtf.Test(openhtf.plug(terminal=TerminalPlug)(measured))
    test.add_output_callbacks(json_factory.OutputToJSON("{dut_id}.json"))
    names = (f"payment-{index}" for index in itertools.count())
    payments = int(os.environ["PAYMENTS"])
    passed = [test.execute(test_start=lambda: next(names)) for _ in range(payments)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
