// Attributes modules and accesses to the running test file, in a worker of Vitest.
const { addInput, isProjectFile, labelProcess } = require("./labels.cjs");

const wrappedRegistries = new WeakSet();
let runningFile;
let reportedIds;

// id is a path with an optional query, and with a prefix if it names a mock.
function reportModule(id) {
  if (reportedIds.has(id)) return;
  reportedIds.add(id);
  const file = id.replace(/^mock:/, "").replace(/[?#].*/s, "");
  if (isProjectFile(file)) addInput(runningFile, file);
}

// Reports the modules that are in the worker's registry, and each one that is added later.
// That includes dynamic imports, vi.importActual and __mocks__, which Vite's module graph lacks.
function wrapRegistry(registry) {
  // Vitest 4 replaced the ModuleCacheMap of vite-node.
  const [modulesById, methodName] = registry.idToModuleMap ? [registry.idToModuleMap, "ensureModule"] : [registry, "getByModuleId"];
  const method = registry[methodName];
  registry[methodName] = function (id, ...args) {
    reportModule(id);
    return method.call(this, id, ...args);
  };
  for (const id of modulesById.keys()) reportModule(id);
  wrappedRegistries.add(registry);
}

exports.startTestFile = (workerState) => {
  const previousFile = runningFile;
  runningFile = workerState.filepath;
  reportedIds = new Set();
  // A worker that is reused keeps the modules, and the state, of its earlier test files.
  if (previousFile) addInput(runningFile, previousFile);
  // Threads share a process, and the VM pools cache files across test files.
  if (workerState.ctx.pool === "forks") labelProcess(runningFile);
  const registry = workerState.evaluatedModules ?? workerState.moduleCache;
  if (!wrappedRegistries.has(registry)) wrapRegistry(registry);
};
