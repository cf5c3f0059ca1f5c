// Runs each file in a process of its own, as `node --test` does. That command
// buffers one file's results until the files before it end, and does not report
// which file a test came from if a helper declared it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import emitEvent from "./emit.cjs";
import labels from "./labels.cjs";

const separatorIndex = process.argv.indexOf("--");
const flags = process.argv.slice(2, separatorIndex);
const excludedFiles = labels.readExcludedFiles();
const files = process.argv.slice(separatorIndex + 1).map((file) => resolve(file)).filter((file) => !excludedFiles.has(file));
const reporter = new URL("node-reporter.mjs", import.meta.url);
const exitHook = fileURLToPath(new URL("node-end.cjs", import.meta.url));
const isSerial = flags.includes("--test-concurrency=1");

// A script that does not use node:test may exit early, and so may a test file that calls process.exit itself.
function isEarlyExitAllowed(file) {
  const source = labels.callWithAccessLabel(file, () => readFileSync(file, "utf8"));
  return flags.includes("--test-force-exit") || !source.includes("node:test") || source.includes("process.exit");
}

async function runTestFile(file) {
  emitEvent("start", file);
  const args = [...flags, `--require=${exitHook}`, `--test-reporter=${reporter}`, file];
  const child = labels.callWithProcessLabel(file, () => spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe"] }));
  const outcomes = new Set();
  let output = "";
  let hasDrained = false;
  createInterface(child.stderr).on("line", (line) => {
    if (line === "@proven-ended") hasDrained = true;
    else output = `${output}${line}\n`.slice(-65536);
  });
  createInterface(child.stdout).on("line", (line) => {
    if (!line.startsWith("@proven-test ")) return;
    const [outcome, name, text] = JSON.parse(line.slice("@proven-test ".length));
    if (outcome === "note") output += `${text}\n`;
    else emitEvent(outcome, file, name, text), outcomes.add(outcome);
  });
  const [code, signal] = await once(child, "close");
  if (signal === "SIGKILL") return emitEvent("killed", file);
  if (code === 0 && !hasDrained && !isEarlyExitAllowed(file)) return emitEvent("failed", file, "", "process.exit(0) was called before the tests had ended");
  emitEvent(code === 0 || (code === 1 && outcomes.has("failed")) ? "passed" : outcomes.size ? "failed" : "load-error", file, "", code === 0 ? "" : output);
}

async function runWorker() {
  while (files.length) await runTestFile(files.shift());
}

await Promise.all(Array.from({ length: isSerial ? 1 : availableParallelism() }, runWorker));
emitEvent("done");
