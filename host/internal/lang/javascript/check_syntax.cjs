// Prints the syntax errors of the files that standard input lists, as JSON. It runs none of them.
const { spawnSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { stripTypeScriptTypes } = require("node:module");
const vm = require("node:vm");

function catchError(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
}

const parseLineNumber = (text) => Number(/:(\d+)\n/.exec(text)?.[1] ?? 0);

// An older Node.js has no TypeScript parser, and so finds no error.
function findTypeScriptError(source) {
  const error = catchError(() => stripTypeScriptTypes?.(source));
  if (error?.code === "ERR_INVALID_TYPESCRIPT_SYNTAX") return { line: parseLineNumber(error.stack), message: error.message };
}

function findJavaScriptError(source) {
  const scriptError = catchError(() => vm.compileFunction(source.replace(/^#!/, "//"), [], { filename: "source" }));
  const moduleError = scriptError && catchError(() => new vm.SourceTextModule(source));
  // JSX, decorators and type annotations are for a transpiler to judge.
  if (!moduleError || moduleError.message.includes("'<'") || source.includes("@flow") || !findTypeScriptError(source)) return;
  // Only the command line reports the position of an error in a module.
  const { stderr } = spawnSync(process.execPath, ["--check", "--input-type=module"], { input: source, encoding: "utf8" });
  return { line: parseLineNumber(stderr), message: moduleError.message };
}

const errors = [];
for (const path of JSON.parse(readFileSync(0, "utf8"))) {
  const source = readFileSync(path, "utf8");
  const error = path.endsWith("ts") ? findTypeScriptError(source) : findJavaScriptError(source);
  if (error) errors.push({ path, ...error });
}
process.stdout.write(JSON.stringify(errors));
