import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import * as path from "node:path";
import { test } from "node:test";
import { isPoliciesOfGraph } from "../src/files";
import { scratch } from "./scratch";

test("a policies file is ours only beside the graph of its name", (t) => {
  const folder = scratch(t);
  writeFileSync(path.join(folder, "shop.axiom.json"), "{}");
  const names = ["shop.policies.json", "iam.policies.json", "sub/shop.policies.json", "policies.json", "shop.json"];
  assert.deepEqual(
    names.filter((name) => isPoliciesOfGraph(path.join(folder, name))),
    ["shop.policies.json"],
  );
});
