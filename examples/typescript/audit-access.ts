// Lists the ways to write each server state and table, and fails if a client has one with no rule on it.
// Usage, with Node.js 22.18 or later: node examples/typescript/audit-access.ts GRAPH

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

type Answer<T> = { result: T } | { error: { message: string } };
type Way = { source: string; path: string[]; rules: Record<string, string> };
type Table = { id: string; writers: { guard: string; reachedBy: Way[] }[] };
type Matrix = { states: { id: string; writtenBy: Way[] }[]; tables?: Table[]; nextCursor?: string };

const axiom = spawn("axiom", ["rpc"], { stdio: ["pipe", "pipe", "inherit"] });
const lines: AsyncIterator<string> = createInterface({ input: axiom.stdout })[Symbol.asyncIterator]();

/** Asks one thing at a time. A client that sends ahead must match the answers by their ids. */
async function call<T>(method: string, params: object): Promise<T> {
  axiom.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
  const line = await lines.next();
  if (line.done) throw new Error("axiom has ended");
  const answer: Answer<T> = JSON.parse(line.value);
  if ("error" in answer) throw new Error(`${method}: ${answer.error.message}`);
  return answer.result;
}

function isOpen(way: Way): boolean {
  return way.source === "client" && Object.keys(way.rules).length === 0;
}

function report(id: string, ways: Way[], unguarded: Way[]): void {
  const open = unguarded.filter(isOpen).map((way) => way.path);
  // As JSON, an id that holds a line break cannot forge a line of the log.
  console.log(JSON.stringify({ id, sources: [...new Set(ways.map((way) => way.source))], open }));
  if (open.length > 0) process.exitCode = 1;
}

try {
  await call("graph/open", { path: process.argv[2] });
  let cursor: string | undefined;
  do {
    const page: Matrix = await call("query/getAccessMatrix", { cursor });
    for (const { id, writtenBy } of page.states) report(id, writtenBy, writtenBy);
    for (const { id, writers } of page.tables ?? []) {
      const all = writers.flatMap((writer) => writer.reachedBy);
      // A read policy is a rule too: it keeps a caller to their own rows.
      const unguarded = writers.flatMap((writer) => (writer.guard === "read-policy" ? [] : writer.reachedBy));
      report(id, all, unguarded);
    }
    cursor = page.nextCursor;
  } while (cursor !== undefined);
} finally {
  axiom.stdin.end();
}
