// Lists the ways to write each server state, and fails if a client has one with no rule on it.
// Usage, with Node.js 22.18 or later: node examples/typescript/audit-access.ts GRAPH

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

type Answer<T> = { result: T } | { error: { message: string } };
type Way = { source: string; path: string[]; rules: Record<string, string> };
type Matrix = { states: { id: string; writtenBy: Way[] }[]; nextCursor?: string };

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

try {
  await call("graph/open", { path: process.argv[2] });
  let cursor: string | undefined;
  do {
    const page: Matrix = await call("query/getAccessMatrix", { cursor });
    for (const { id, writtenBy } of page.states) {
      const open = writtenBy.filter(isOpen).map((way) => way.path);
      // As JSON, an id that holds a line break cannot forge a line of the log.
      console.log(JSON.stringify({ id, sources: [...new Set(writtenBy.map((way) => way.source))], open }));
      if (open.length > 0) process.exitCode = 1;
    }
    cursor = page.nextCursor;
  } while (cursor !== undefined);
} finally {
  axiom.stdin.end();
}
