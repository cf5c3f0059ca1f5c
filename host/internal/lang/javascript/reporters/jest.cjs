const emitEvent = require("./emit.cjs");

module.exports = class {
  onTestStart(test) {
    emitEvent("start", test.path);
  }

  onTestCaseResult() {
    emitEvent("progress");
  }

  onTestResult({ path }, { testResults, testExecError, failureMessage }) {
    process.emit("proven:test-file-end");
    for (const { status, failing, ancestorTitles, title, failureMessages } of testResults) {
      const outcome = status === "failed" || (status === "passed" && !failing) ? status : "skipped"; // an expected failure checks nothing
      emitEvent(outcome, path, [...ancestorTitles, title].join(" > "), failureMessages.join("\n"));
    }
    if (/^A jest worker process .* signal=SIGKILL/.test(testExecError?.message)) emitEvent("killed", path);
    else if (testExecError) emitEvent(testResults.length ? "failed" : "load-error", path, "", failureMessage || testExecError.message);
    else emitEvent("passed", path);
  }

  onRunComplete(_, { runExecError }) {
    emitEvent(runExecError ? "failed" : "passed", "", "", runExecError?.stack);
    emitEvent("done");
  }
};
