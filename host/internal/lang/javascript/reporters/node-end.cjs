// Prints a marker when a test file's event loop drains, which process.exit() skips.
if (require("node:worker_threads").isMainThread) {
  process.execArgv = process.execArgv.filter((flag) => !flag.includes(__filename));
  process.once("beforeExit", () => require("node:fs").writeSync(2, "\n@proven-ended\n"));
}
