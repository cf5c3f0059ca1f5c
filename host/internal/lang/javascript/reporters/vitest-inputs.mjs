// Leaves out the excluded test files, and labels the accesses of Vitest's main process.
//
// That process resolves and transforms each module once for all test files, so it stays shared. Only the read of
// a module's own source is labelled "loader"; vitest-worker.cjs reports which test files evaluate the module.
import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import util from "node:util";
import labels from "./labels.cjs";

// The major versions that are known to evaluate every setup file before each test file.
const MIN_LABELLED_VERSION = 1;
const MAX_LABELLED_VERSION = 5;
const LABELLED_POOLS = ["forks", "threads", "vmForks", "vmThreads"];
const setupFile = fileURLToPath(new URL("vitest-setup.js", import.meta.url));

const testFiles = new Set();
// loadingFiles holds the modules that Vite is about to read, and loadedFiles those that it has read under "loader".
const loadingFiles = new Set();
const loadedFiles = new Set();
// Before the first worker starts, a module is loaded for globalSetup, and must stay shared.
let hasWorkerStarted = false;
let isLoaderShared = false;

// Wraps project's test discovery. onResult receives the number of test files that are left.
function wrapDiscovery(project, excludedFiles, onResult) {
  const { globTestFiles } = project;
  project.globTestFiles = async (...args) => {
    const found = await labels.runTestDiscovery(() => globTestFiles.apply(project, args));
    const isList = Array.isArray(found); // before Vitest 2.1
    const files = (isList ? found : found.testFiles).filter((file) => !excludedFiles.has(file));
    files.forEach((file) => testFiles.add(file));
    onResult(files.length + (found.typecheckTestFiles?.length ?? 0));
    return isList ? files : { ...found, testFiles: files };
  };
}

function wrapPluginContainer(container) {
  const { load, transform } = container;
  const getFile = (id) => id.replace(/[?#].*/s, "");
  container.load = (id, ...args) => {
    hasWorkerStarted ||= id === setupFile;
    if (hasWorkerStarted && labels.isProjectFile(id)) loadingFiles.add(getFile(id));
    return load.call(container, id, ...args);
  };
  container.transform = async (code, id, ...args) => {
    const file = getFile(id);
    loadingFiles.delete(file);
    const transformed = await transform.call(container, code, id, ...args);
    // Vite would read the file again to complete this source map.
    const { sources, sourcesContent } = transformed?.map ?? {};
    if (sources?.length === 1 && !sourcesContent?.[0] && path.resolve(path.dirname(file), sources[0] ?? "") === file) transformed.map.sourcesContent = [code];
    return transformed;
  };
}

// A plugin that evaluates modules in the main process can derive any other module from them.
function shareOnEvaluation(server) {
  const { ssrLoadModule } = server;
  server.ssrLoadModule = (...args) => {
    isLoaderShared = true;
    loadedFiles.forEach((file) => labels.addInput(labels.SHARED, file));
    loadedFiles.clear();
    return ssrLoadModule.apply(server, args);
  };
}

// Vitest itself reads a test file for its @vitest-environment comment, and a module for its cache key.
function isReadByVitest(file) {
  const isModule = testFiles.has(file) || (hasWorkerStarted && typeof file === "string" && labels.isProjectFile(file));
  return isModule && /\/node_modules\/vitest\/dist\//.test(util.getCallSites?.(3, { sourceMap: false })[2]?.scriptName);
}

// A label applies to one thread, so a labelled read is synchronous.
function wrapReadFile() {
  const { readFile } = fs.promises;
  fs.promises.readFile = async (file, options) => {
    if (isLoaderShared || !(isReadByVitest(file) || loadingFiles.delete(file))) return readFile(file, options);
    loadedFiles.add(file);
    return labels.callWithAccessLabel("loader", () => fs.readFileSync(file, options));
  };
  syncBuiltinESMExports();
}

function canLabelModules(vitest) {
  const { version } = JSON.parse(fs.readFileSync(createRequire(fs.realpathSync(process.argv[1])).resolve("vitest/package.json"), "utf8"));
  const hasKnownPool = ({ config }) =>
    LABELLED_POOLS.includes(config.pool) && !config.browser?.enabled && !config.poolMatchGlobs?.length && config.experimental?.viteModuleRunner !== false;
  return parseInt(version) >= MIN_LABELLED_VERSION && parseInt(version) <= MAX_LABELLED_VERSION && vitest.projects.every(hasKnownPool);
}

function labelModules(projects) {
  for (const { config } of projects) config.setupFiles = [setupFile, ...config.setupFiles];
  for (const server of new Set(projects.map((project) => project.vite ?? project.server))) {
    // Vite 6 has a plugin container for each environment.
    for (const { pluginContainer } of server.environments ? Object.values(server.environments) : [server]) wrapPluginContainer(pluginContainer);
    shareOnEvaluation(server);
  }
  wrapReadFile();
}

// Installs the hooks. onDiscovery receives the number of test files that each project will run.
export function installHooks(vitest, onDiscovery) {
  try {
    const excludedFiles = labels.readExcludedFiles();
    for (const project of vitest.projects) wrapDiscovery(project, excludedFiles, onDiscovery);
    if (labels.isRecording && canLabelModules(vitest)) labelModules(vitest.projects);
  } catch {
    // With an unknown API every module stays shared, because wrapReadFile comes last.
  }
}
