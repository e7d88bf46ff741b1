import { type ExecFileException, execFile } from "node:child_process";
import * as path from "node:path";
import { promisify } from "node:util";

export interface Surroundings {
  home: string;
  workspace: string | undefined;
  env: NodeJS.ProcessEnv;
}

export type Search = { command: string } | { problem: string };

const ANSWER_SECONDS = 10;
const REMEDY =
  'Run "cargo install --locked --path server" in a checkout of axiom, or set "axiom.path" to the binary. ' +
  'Then run "Axiom: Restart Language Server".';

/** Finds a binary that has `axiom lsp`, or says why there is none and what to do. */
export async function findBinary(setting: string, around: Surroundings): Promise<Search> {
  const chosen = setting.trim();
  // An editor started from the desktop often lacks the shell's PATH.
  const cargoBin = path.join(around.env.CARGO_HOME ?? path.join(around.home, ".cargo"), "bin");
  const commands = chosen ? [expand(chosen, around)] : ["axiom", path.join(cargoBin, "axiom")];

  let problem: string | undefined;
  for (const command of commands) {
    try {
      await promisify(execFile)(command, ["lsp", "--help"], { env: around.env, timeout: ANSWER_SECONDS * 1000 });
      return { command };
    } catch (error) {
      problem ??= whyUnusable(command, error as ExecFileException);
    }
  }
  problem ??= chosen
    ? `"axiom.path" names ${commands[0]}, which was not found.`
    : `The axiom binary is not on the PATH or in ${cargoBin}.`;
  return { problem: `${problem} ${REMEDY}` };
}

function expand(setting: string, { home, workspace }: Surroundings): string {
  if (setting.startsWith("~/")) return path.join(home, setting.slice(2));
  const isBareName = path.basename(setting) === setting;
  return isBareName ? setting : path.resolve(workspace ?? home, setting);
}

/** Undefined if the program is merely absent. */
function whyUnusable(command: string, error: ExecFileException): string | undefined {
  if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
  if (error.code === "EACCES") return `${command} is not an executable file.`;
  if (error.killed) return `${command} did not answer within ${ANSWER_SECONDS} seconds.`;
  if (typeof error.code === "number") return `${command} has no "lsp" command: it is too old, or another program.`;
  return `${command} could not be run (${error.code ?? error.signal}).`;
}
