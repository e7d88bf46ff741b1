import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { type TestContext, test } from "node:test";
import { findBinary, type Surroundings } from "../src/binary";
import { scratch } from "./scratch";

const built: string = path.resolve(process.env.AXIOM ?? "../../target/debug/axiom");

function machine(t: TestContext): Surroundings {
  const home = scratch(t);
  mkdirSync(path.join(home, "bin"));
  return { home, workspace: path.join(home, "project"), env: { PATH: path.join(home, "bin") } };
}

function install(around: Surroundings, folder: string): string {
  const binary = path.join(around.home, folder, "axiom");
  mkdirSync(path.dirname(binary), { recursive: true });
  symlinkSync(built, binary);
  return binary;
}

async function problem(setting: string, around: Surroundings): Promise<string> {
  const search = await findBinary(setting, around);
  assert.ok("problem" in search, `found ${JSON.stringify(search)}`);
  assert.match(search.problem, /cargo install --locked --path server.*axiom\.path/);
  return search.problem;
}

test("the PATH comes before Cargo's folder", async (t) => {
  const around = machine(t);
  const command = install(around, ".cargo/bin");
  assert.deepEqual(await findBinary("", around), { command });
  install(around, "bin");
  assert.deepEqual(await findBinary("", around), { command: "axiom" });
});

test("CARGO_HOME moves Cargo's folder", async (t) => {
  const around = machine(t);
  const command = install(around, "rust/bin");
  around.env.CARGO_HOME = path.join(around.home, "rust");
  assert.deepEqual(await findBinary("", around), { command });
});

test("the setting is absolute, under the home folder, or relative to the workspace", async (t) => {
  const around = machine(t);
  const command = install(around, "project/my tools");
  for (const setting of [command, ` ${command} `, "~/project/my tools/axiom", "my tools/axiom", "./my tools/axiom"]) {
    assert.deepEqual(await findBinary(setting, around), { command }, setting);
  }
});

test("a missing binary is reported with where it was looked for", async (t) => {
  assert.match(await problem("", machine(t)), /not on the PATH or in .*\.cargo\/bin\./);
});

test("a wrong setting is reported even if the PATH has a binary", async (t) => {
  const around = machine(t);
  install(around, "bin");
  assert.match(await problem("~/gone/axiom", around), /names .*\/gone\/axiom, which was not found/);
  assert.match(await problem("~/bin", around), /\/bin is not an executable file/);
});

test("another program named axiom is reported, or passed over", async (t) => {
  const around = machine(t);
  writeFileSync(path.join(around.home, "bin/axiom"), "#!/bin/sh\nexit 2\n", { mode: 0o755 });
  assert.match(await problem("", around), /^axiom has no "lsp" command/);
  const command = install(around, ".cargo/bin");
  assert.deepEqual(await findBinary("", around), { command });
});
