"""Stages a rule, tries it on a running copy of the application, and commits it only if it holds.

Usage: python3 examples/python/try_a_rule.py GRAPH, where GRAPH is a copy of fixtures/device-feed.axiom.json.
"""

import json
import subprocess
import sys
from typing import Any


class Axiom:
    """One `axiom rpc` process, asked one thing at a time."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.requests, self.answers = process.stdin, process.stdout

    def call(self, method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.requests, flush=True)
        answer = json.loads(self.answers.readline() or sys.exit("axiom has ended"))
        if "error" in answer:
            sys.exit(f"{method}: {answer['error']['message']}")
        return answer["result"]


def try_a_rule(axiom: Axiom) -> None:
    rule = {
        "id": "constraint_sensor_range",
        "entityId": "entity_device",
        "expression": {"$expr": "entity_device.field_device_celsius <= 500"},
    }
    staged = axiom.call("transaction/begin")["transactionId"]
    axiom.call("transaction/apply", transactionId=staged, operations=[{"op": "addConstraint", "constraint": rule}])

    authority = axiom.call("authority/start", transactionId=staged)["authorityId"]
    for celsius, expected in [(91, "applied"), (900, "failed")]:
        reading = {"field_reading_id": f"r{celsius}", "field_reading_device": "pump", "field_reading_celsius": celsius}
        delivered = axiom.call(
            "authority/deliver", authorityId=authority, subscriptionId="subscription_readings", payloads=[reading]
        )
        status = delivered["outcomes"][0]["status"]
        print(f"A reading of {celsius}: {status}")
        if status != expected:
            sys.exit(f"Expected {expected}, so nothing was committed.")

    outcome = axiom.call("transaction/commit", transactionId=staged, reason="Refuse broken sensors", report="delta")
    if not outcome["committed"]:
        sys.exit(f"The gate refused: {outcome['blocking']}")
    print(f"Committed as revision {outcome['revision']}.")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with subprocess.Popen(["axiom", "rpc"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        axiom = Axiom(process)
        axiom.call("graph/open", path=sys.argv[1])
        try_a_rule(axiom)


if __name__ == "__main__":
    main()
