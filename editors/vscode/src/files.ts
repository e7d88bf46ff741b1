import { existsSync } from "node:fs";

export const LANGUAGE = "axiom";

/** An open scenario or script is checked against a graph that may itself be closed. */
export const WATCHED = "**/*.{axiom,policies}.json";

const POLICIES = ".policies.json";

/** Other tools use this suffix too, so `NAME.policies.json` is ours only beside `NAME.axiom.json`. */
export function isPoliciesOfGraph(file: string): boolean {
  return file.endsWith(POLICIES) && existsSync(`${file.slice(0, -POLICIES.length)}.axiom.json`);
}
