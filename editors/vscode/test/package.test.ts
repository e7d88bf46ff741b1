import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import * as path from "node:path";
import { test } from "node:test";
import { strFromU8, unzipSync } from "fflate";
import { minimatch } from "minimatch";
import { LANGUAGE } from "../src/language";

interface Manifest {
  main: string;
  contributes: {
    languages: [{ id: string; filenamePatterns: string[]; configuration: string }];
    grammars: [{ path: string }];
  };
}

const archive: Record<string, Uint8Array> = unzipSync(readFileSync("axiom.vsix"));

function packed(file: string): string {
  const bytes = archive[path.posix.join("extension", file)];
  assert.ok(bytes, `${file} is not in the .vsix`);
  return strFromU8(bytes);
}

const manifest: Manifest = JSON.parse(packed("package.json"));

test("the package claims our file names and no other JSON", () => {
  const [language] = manifest.contributes.languages;
  const ours = ["a.axiom.json", "a.axiom-nodes.json", "a.b.axiom-test.json", "a b.axiom-tx.json", "a.policies.json"];
  const others = ["package.json", "axiom.json", "a.axiom.json.bak", "policies.json"];
  assert.equal(language.id, LANGUAGE);
  assert.deepEqual(
    [...ours, ...others].filter((name) => language.filenamePatterns.some((glob) => minimatch(name, glob))),
    ours,
  );
});

test("the package holds all that it needs", () => {
  assert.ok(JSON.parse(packed(manifest.contributes.languages[0].configuration)).brackets);
  assert.ok(JSON.parse(packed(manifest.contributes.grammars[0].path)).patterns);
  const required = [...packed(manifest.main).matchAll(/\brequire\("([^"]+)"\)/g)].map(([, name]) => name ?? "");
  assert.deepEqual(new Set(required.filter((name) => !isBuiltin(name))), new Set(["vscode"]));
});

test("the lock file names no registry, so it installs from any", () => {
  assert.doesNotMatch(readFileSync("package-lock.json", "utf8"), /"resolved"/);
});
