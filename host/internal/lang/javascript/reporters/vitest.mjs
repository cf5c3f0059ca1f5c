import emitEvent from "./emit.cjs";
import { installHooks } from "./vitest-inputs.mjs";

function formatErrors(errors) {
  return (errors ?? [])
    .map((e) => {
      const frames = e.stacks?.map((s) => `    at ${s.file}:${s.line}:${s.column}`);
      const location = e.id && e.loc ? `${e.id}:${e.loc.line}: ` : "";
      return [`${location}${e.name}: ${e.message}`, e.diff, ...(frames ?? [e.stack])].filter(Boolean).join("\n");
    })
    .join("\n");
}

// Emits an event for each test below task, and returns the errors that its hooks threw.
function reportTests(file, task, titles) {
  const errors = [...(task.result?.errors ?? [])];
  for (const child of task.tasks) {
    const name = [...titles, child.name];
    if (child.tasks) errors.push(...reportTests(file, child, name));
    else emitEvent({ pass: child.fails ? "skipped" : "passed", fail: "failed" }[child.result?.state] ?? "skipped", file, name.join(" > "), formatErrors(child.result?.errors));
  }
  return errors;
}

// A worker exit with no reported cause counts as a kill, which cannot be ruled out.
const isWorkerKilled = (e) => /^Worker exited unexpectedly($| .*signal SIGKILL)/.test(e.cause?.message ?? e.message);

const isObsoleteSnapshot = (e) => e.message?.startsWith("Obsolete snapshots found");

export default class {
  reportedIds = new Set();

  onInit(vitest) {
    this.config = vitest.config;
    // A missing snapshot would be written and pass. With "none", an obsolete one fails too, which the project may allow.
    this.allowsObsoleteSnapshots = this.config.snapshotOptions.updateSnapshot !== "none";
    for (const { config } of [vitest, ...vitest.projects]) config.snapshotOptions.updateSnapshot = "none";
    // passWithNoTests also passes an empty suite, so it is set only while there is no file to run.
    const { passWithNoTests } = this.config;
    let fileCount;
    installHooks(vitest, (projectFileCount) => {
      fileCount = (fileCount ?? 0) + projectFileCount;
      this.config.passWithNoTests = passWithNoTests || fileCount === 0;
    });
    // Before Vitest 3, a run with no file exits without calling the reporters.
    process.once("exit", (code) => code === 0 && fileCount === 0 && this.onFinished());
  }

  reportFile(task) {
    if (this.reportedIds.has(task.id) || !["pass", "fail", "skip", "todo"].includes(task.result?.state ?? task.mode)) return;
    this.reportedIds.add(task.id);
    const allErrors = reportTests(task.filepath, task, []);
    const errors = allErrors.filter((e) => !(this.allowsObsoleteSnapshots && isObsoleteSnapshot(e)));
    if (errors.length < allErrors.length) emitEvent("ignore-exit-code");
    emitEvent(!errors.length ? "passed" : task.tasks.length ? "failed" : "load-error", task.filepath, "", formatErrors(errors));
  }

  onTestModuleQueued(module) {
    emitEvent("start", module.moduleId);
  }

  onTaskUpdate() {
    emitEvent("progress");
  }

  onTestModuleEnd(module) {
    this.reportFile(module.task);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  // Before Vitest 3, only this is called.
  onFinished(files = [], errors = []) {
    if (this.finished) return;
    this.finished = true;
    files.forEach((file) => this.reportFile(file));
    const hasFailed = errors.length && !this.config.dangerouslyIgnoreUnhandledErrors;
    emitEvent(errors.some(isWorkerKilled) ? "killed" : hasFailed ? "failed" : "passed", "", "", formatErrors(errors));
    emitEvent("done");
  }
}
