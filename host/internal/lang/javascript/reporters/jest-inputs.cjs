// Attributes accesses to the running test file, in Jest's main process and in each worker.
//
// A worker's resolver, transformers and environment cache what they read across test files, so the process
// stays shared. Only a synchronous call from code that keeps nothing between test files is attributed.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const { getCallSites } = require("node:util");
const { isMainThread } = require("node:worker_threads");
const { SHARED, addInput, callWithAccessLabel, callWithProcessLabel, isProjectFile } = require("./labels.cjs");

const { readFileSync } = fs;
const preloadFlag = `--require=${__filename}`;
const runnerPattern = /\/node_modules\/jest-runner\/build\//;
const runtimePattern = /\/node_modules\/jest-runtime\/build\//;
// These packages read snapshots, and source files for stack traces.
const perTestPackagePattern = /\/node_modules\/(jest-snapshot|@jest\/snapshot-utils|jest-message-util|source-map-support)\//;

// runningTest has the test file's path, and the modules that jest-runtime has loaded for it.
let runningTest;
// attributedModules holds the modules that are not shared yet. It is emptied once isTypeChecking is set.
const attributedModules = new Set();
const testFiles = new Set();
let isTypeChecking = false;

// Returns the call site of the wrapped function. Node.js implements exec with execFile, so its frames are skipped.
function findCaller(frameCount) {
  return getCallSites(frameCount, { sourceMap: false }).find(({ scriptName }) => scriptName !== __filename && scriptName !== "node:child_process") ?? {};
}

// A module that is also in require.cache may be the instance that a transformer uses.
const isTestCode = ({ scriptName }) => runningTest?.modules.has(scriptName) && !require.cache[scriptName];

// A type checker keeps every file that it is given, and uses it for later test files without another read.
// Only a module that exports and declares nothing cannot affect them.
function canAffectTypes(file) {
  if (!testFiles.has(file)) return true;
  const source = callWithAccessLabel(file, () => readFileSync(file, "utf8"));
  return /\b(exports?|declare|reference)\b/.test(source) || !/^import\s/m.test(source);
}

function shareTypeInputs() {
  for (const file of attributedModules) if (canAffectTypes(file)) addInput(SHARED, file);
  attributedModules.clear();
}

function addModule(file) {
  runningTest.modules.add(file);
  if (isProjectFile(file)) attributedModules.add(file);
  if (isTypeChecking) shareTypeInputs();
}

function startTestFile(file) {
  runningTest = { file, modules: new Set() };
  testFiles.add(file);
  process.execArgv = process.execArgv.filter((flag) => flag !== preloadFlag);
}

// Reports whether file is outside the project, and so stays shared whoever reads it. Most
// accesses are, and findCaller is slow. Such a file may be a library that the test loads.
function skipInstalledFile(file) {
  const isInstalled = file.startsWith("/") && !isProjectFile(file) && !file.endsWith(".d.ts");
  if (isInstalled) runningTest?.modules.add(file);
  return isInstalled;
}

// Reports whether the access to file that caller is about to make belongs to the running test alone.
function attributeAccess(functionName, file, caller) {
  const isRead = functionName === "readFileSync";
  const startsTest = isRead && caller.functionName === "runTestInternal" && runnerPattern.test(caller.scriptName);
  if (startsTest) startTestFile(file);
  if (!runningTest) return false;
  if (startsTest || (isRead && runtimePattern.test(caller.scriptName))) {
    addModule(file);
    return true;
  }
  if (isTestCode(caller) || perTestPackagePattern.test(caller.scriptName)) return true;
  if (isRead && file.endsWith(".d.ts")) {
    isTypeChecking = true;
    shareTypeInputs();
  }
  return false;
}

function wrapFileFunction(functionName) {
  fs[functionName] = new Proxy(fs[functionName], {
    apply(target, receiver, args) {
      const file = typeof args[0] === "string" ? args[0] : args[0]?.href;
      const isAttributed = typeof file === "string" && !skipInstalledFile(file) && attributeAccess(functionName, file, findCaller(3));
      return isAttributed ? callWithAccessLabel(runningTest.file, () => Reflect.apply(target, receiver, args)) : Reflect.apply(target, receiver, args);
    },
  });
}

function wrapSpawnFunction(functionName) {
  childProcess[functionName] = new Proxy(childProcess[functionName], {
    apply(target, receiver, args) {
      const spawn = () => Reflect.apply(target, receiver, args);
      return isTestCode(findCaller(8)) ? callWithProcessLabel(runningTest.file, spawn) : spawn();
    },
  });
}

if (getCallSites) {
  ["accessSync", "existsSync", "lstatSync", "openSync", "readFileSync", "readdirSync", "statSync"].forEach(wrapFileFunction);
  // Worker threads run several test files in one process at once.
  if (isMainThread) ["exec", "execFile", "execFileSync", "execSync", "fork", "spawn", "spawnSync"].forEach(wrapSpawnFunction);
}

// The reporter emits this in the main process, where another runner's test file may come next.
process.on("proven:test-file-end", () => (runningTest = undefined));
