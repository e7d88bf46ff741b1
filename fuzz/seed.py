#!/usr/bin/env python3
"""Fills corpus/ from the fixtures and the rules' pages. Usage: seed.py AXIOM_BINARY [CONFORMANCE_FIXTURE...]"""

import hashlib
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = Any
FUZZ = Path(__file__).resolve().parent
ROOT = FUZZ.parent
SEPARATOR = b"\x1e"
WORLD = ("principals", "initialState", "dataset", "externalAdapters", "externalSubscriptions", "blobStores")
# A run takes time in proportion to its input.
SMALL = 12_000


def line(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def pretty(value: Json) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode()


def seed(target: str, *sections: bytes) -> None:
    data = SEPARATOR.join(sections)
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def requests(calls: list[tuple[str, Json]]) -> bytes:
    numbered = ({"jsonrpc": "2.0", "id": at, "method": name, "params": it} for at, (name, it) in enumerate(calls))
    return b"\n".join(map(line, numbered))


def results(calls: list[tuple[str, Json]]) -> list[Json]:
    output = subprocess.run([sys.argv[1], "rpc"], input=requests(calls), capture_output=True, check=True).stdout
    return [json.loads(answer).get("result") for answer in output.splitlines()]


def compact_texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("$expr", "$loc", "$type") if key in value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from compact_texts(item)


def rule_examples() -> Iterator[tuple[Json, Json]]:
    """The graph and the policies of each page's wrong example."""
    for page in sorted(ROOT.glob("agent-api/rules/*.md")):
        for block in page.read_text().split("```json\n")[1:2]:
            graph: Json = {"id": "app", "name": "App", "version": "1", "nodes": {}, "edges": {}}
            for item in json.loads(block.split("```")[0]):
                if "id" in item:
                    graph["nodes"][item["id"]] = item
                else:
                    graph.update(item)
            yield graph, graph.pop("policies", {})


def operations(graph: Json) -> list[Json]:
    ids = list(graph["nodes"]) or ["absent"]
    one, other = random.choice(ids), random.choice(ids)
    field = {"id": "field_new", "valueType": {"$type": "string?"}}
    every = [
        {"op": "renameId", "from": one, "to": "renamed"},
        {"op": "removeNode", "id": one, "cascade": True},
        {"op": "moveNode", "id": one, "before": other},
        {"op": "patchNode", "id": one, "pointer": "/name", "value": "Name"},
        {"op": "updateNode", "node": graph["nodes"].get(one, {})},
        {"op": "addField", "entityId": one, "field": field},
        {"op": "removeField", "fieldId": "field_new"},
        {"op": "appendChild", "parentId": one, "childId": other, "position": 0},
        {"op": "addEdge", "from": one, "to": other, "kind": "depends-on"},
        {"op": "mergeTheme", "patch": {"defaults": {"density": "compact"}}},
        {"op": "setGraphProperty", "key": "name", "value": "Name"},
    ]
    return random.sample(every, 2)


def seed_graph(graph: Json, policies: Json, scenario: Json, script: Json) -> None:
    seed("graph", line(graph), line(policies))
    opening = ("graph/open", {"document": graph, "policies": policies})
    reads = [("query/getNode", {"id": id, "detail": "compact"}) for id in graph["nodes"]]
    for text in compact_texts(results([opening, *reads])):
        seed("compact", text.encode())
    if len(line(graph)) > SMALL:
        return
    texts = [random.choice([pretty, pretty, line])(it) for it in (graph, policies, script, scenario)]
    seed("lsp", *texts, random.randbytes(1 + 6 * 8))
    edit = [
        ("transaction/run", {**script, "gate": "no-new-errors"}),
        ("graph/diff", {"from": {"revision": 0}}),
        ("graph/history", {"limit": 1}),
        ("graph/validate", {"report": "delta"}),
    ]
    saving = [("graph/save", {"path": "app.axiom.json"})] if random.random() < 0.1 else []
    seed("rpc", requests([opening, *saving, *edit, *random.sample(reads, min(1, len(reads)))]))


def seed_scenario(graph: Json, policies: Json, scenario: Json) -> None:
    ir = scenario.get("serverIR") or results([("graph/open", {"document": graph}), ("graph/compile", {"target": "server"})])[1]
    if ir is None:
        return
    world = {key: scenario[key] for key in WORLD if key in scenario}
    steps = scenario.get("invocations", []) + scenario.get("steps", [])
    calls = [{"method": it["method"], **it.get("params", {})} if "method" in it else it for it in steps]
    calls = [{key: it for key, it in call.items() if key != "expect"} for call in calls]
    invocations = [{"actionId": id, "arguments": {}} for id in ir["actions"]]
    seed("ir", line(ir), line(policies), line(world), line(calls or invocations))
    if len(line(ir)) <= SMALL and steps:
        own = {"authorityId": "authority_1"}
        sent = [(it["method"], {**own, **it.get("params", {})}) for it in steps if "method" in it]
        start = ("authority/start", {"serverIR": ir, "policies": policies, **world})
        seed("rpc", requests([start, *sent[:6], ("authority/record", own)]))


def main() -> None:
    random.seed(0)
    for graph, policies in rule_examples():
        seed_graph(graph, policies, {"graph": "app.axiom.json"}, {"operations": operations(graph)})
        seed_scenario(graph, policies, {})
    for path in sorted([*ROOT.glob("fixtures/*.axiom.json"), *ROOT.glob("server/starter/*.axiom.json")]):
        graph = json.loads(path.read_text())
        beside = path.with_name(path.name.replace(".axiom.", ".policies."))
        policies = json.loads(beside.read_text()) if beside.exists() else {}
        scenarios = [json.loads(it.read_text()) for it in sorted(path.parent.glob("*.axiom-test.json"))]
        scripts = [json.loads(it.read_text()) for it in sorted(path.parent.glob("*.axiom-tx.json"))]
        for scenario in [it for it in scenarios if it.get("graph") == path.name] or [{}]:
            seed_scenario(graph, policies, scenario)
            for script in [*scripts, {"operations": operations(graph)}]:
                seed_graph(graph, policies, {**scenario, "graph": "app.axiom.json"}, script)
    for path in sys.argv[2:]:
        seed_scenario({}, {}, json.loads(Path(path).read_text()))
    batch = b'[{"jsonrpc":"2.0","method":"graph/new","params":{"id":"a"}},1,{"jsonrpc":"2.0","id":"\\u0041"}]'
    seed("rpc", b"\xef\xbb\xbf" + batch + b"\r\n\n[]\n" + requests([("transaction/begin", [])]))
    seed("rpc", b'Content-Length: 37\r\nContent-Type: a\r\n\r\n{"jsonrpc":"2.0","id":1,"method":"a"}' * 2)


if __name__ == "__main__":
    main()
