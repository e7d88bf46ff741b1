import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import type { TestContext } from "node:test";

/** An empty folder that lasts as long as the test. */
export function scratch(test: TestContext): string {
  const folder = mkdtempSync(path.join(tmpdir(), "axiom é "));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}
