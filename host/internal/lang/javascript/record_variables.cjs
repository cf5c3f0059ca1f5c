// Records the unset variables that the project's code, or a library that it called, looks up. Only a
// lookup that misses reaches the prototype of process.env, which Jest's copy of it has too.
const { existsSync } = require("node:fs");
const { dirname, sep } = require("node:path");

const treeDir = dirname(__dirname) + sep;
const recordedNames = new Set();
let isRecording = false;

function listCallerFiles() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 50 });
  try {
    return new Error().stack.map((site) => site.getFileName() ?? site.getScriptNameOrSourceURL() ?? "").filter((file) => file && file !== __filename);
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

function isProjectFile(file) {
  const path = file.startsWith("file://") ? decodeURIComponent(new URL(file).pathname) : file;
  return path.startsWith(treeDir) && !path.startsWith(__dirname) && !path.includes(`${sep}node_modules${sep}`);
}

function recordVariable(name) {
  if (typeof name !== "string" || isRecording || recordedNames.has(name)) return;
  isRecording = true;
  try {
    const files = listCallerFiles();
    if (files.some(isProjectFile) && !files[0].startsWith("node:")) {
      recordedNames.add(name);
      existsSync(`/.proven/variable/${name}`);
    }
  } finally {
    isRecording = false;
  }
}

Object.setPrototypeOf(process.env, new Proxy(Object.getPrototypeOf(process.env), {
  get: (target, name, receiver) => (recordVariable(name), Reflect.get(target, name, receiver)),
  has: (target, name) => (recordVariable(name), Reflect.has(target, name)),
}));
