import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { findBinary } from "./binary";
import { LANGUAGE } from "./language";

const PATH_SETTING = "axiom.path";

let client: LanguageClient | undefined;
/** Starts and stops run one after another, so there is never a second server. */
let lifecycle: Promise<void> | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Axiom", { log: true });

  const restart = (): Promise<void> => {
    lifecycle = (lifecycle ?? Promise.resolve())
      .then(stop)
      .then(() => start(log))
      .catch((error: unknown) => log.error(`The server did not start: ${error}`));
    return lifecycle;
  };

  const opened = (document: vscode.TextDocument): void => {
    if (document.languageId === LANGUAGE && !lifecycle) void restart();
  };

  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("axiom.restart", restart),
    vscode.workspace.onDidOpenTextDocument(opened),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (lifecycle && change.affectsConfiguration(PATH_SETTING)) void restart();
    }),
  );
  vscode.workspace.textDocuments.forEach(opened);
}

export async function deactivate(): Promise<void> {
  await lifecycle?.then(stop);
}

async function start(log: vscode.LogOutputChannel): Promise<void> {
  const search = await findBinary(vscode.workspace.getConfiguration().get(PATH_SETTING) ?? "", {
    home: homedir(),
    workspace: vscode.workspace.isTrusted ? vscode.workspace.workspaceFolders?.[0]?.uri.fsPath : undefined,
    env: process.env,
  });
  if ("problem" in search) {
    log.error(search.problem);
    // Not awaited: a message that stays on screen must not hold up a restart.
    void offerSetting(search.problem);
    return;
  }
  log.info(`Starting ${search.command} lsp`);
  client = new LanguageClient(
    "axiom",
    "Axiom",
    { command: search.command, args: ["lsp"] },
    {
      // Other schemes are old versions in a diff view, whose findings are noise.
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: LANGUAGE })),
      outputChannel: log,
    },
  );
  await client.start();
}

async function stop(): Promise<void> {
  const stopping = client;
  client = undefined;
  // A server that crashed or hangs fails to stop, and that is when a restart is wanted.
  await stopping?.dispose().catch((error: unknown) => stopping.warn("The server did not stop cleanly.", error, false));
}

async function offerSetting(problem: string): Promise<void> {
  if (await vscode.window.showErrorMessage(problem, "Open Setting")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", PATH_SETTING);
  }
}
