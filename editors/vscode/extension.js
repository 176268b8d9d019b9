// Tells VS Code how to start hpd. All debugging is done by `hpd dap`.
"use strict";

const { spawnSync } = require("child_process");
const vscode = require("vscode");

/** @param {vscode.DebugSession} session */
function createDebugAdapterDescriptor({ workspaceFolder }) {
  const hpd = vscode.workspace.getConfiguration("hpd", workspaceFolder).get("path", "hpd");
  const options = workspaceFolder ? { cwd: workspaceFolder.uri.fsPath } : {};
  // VS Code itself says nothing when an adapter cannot be started.
  const { error } = spawnSync(hpd, ["--version"], options);
  if (error) throw new Error(`cannot run ${hpd} (${error.message}); install hpd, or name it in the setting hpd.path`);
  return new vscode.DebugAdapterExecutable(hpd, ["dap"], options);
}

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("hpd", { createDebugAdapterDescriptor }),
  );
};
