// Loaded before Jest, through NODE_OPTIONS. It leaves out the excluded test files and labels test discovery.
const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { isRecording, readExcludedFiles, runTestDiscovery } = require("./labels.cjs");

// The major versions in which jest-runtime is known to read each module again for each test file.
const MIN_LABELLED_VERSION = 27;
const MAX_LABELLED_VERSION = 30;

function restoreNodeOptions() {
  process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(/^\S+ ?/, "");
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
}

// Returns the require function of the @jest/core that the running program uses.
function createCoreRequire() {
  const cliPath = createRequire(realpathSync(process.argv[1])).resolve("jest-cli");
  return createRequire(createRequire(cliPath).resolve("@jest/core"));
}

function excludeTestFiles({ SearchSource: { prototype } }, excludedFiles) {
  const { getTestPaths } = prototype;
  prototype.getTestPaths = async function (...args) {
    const searchResult = await getTestPaths.apply(this, args);
    return { ...searchResult, tests: searchResult.tests.filter((test) => !excludedFiles.has(test.path)) };
  };
}

// The crawl also finds manual mocks and package names, for which the host adds inputs.
// With a hasteImpl any file can declare a module name, so then the crawl stays shared.
function ignoreCrawl({ default: { prototype } }) {
  const { build } = prototype;
  prototype.build = function () {
    return this._options.hasteImplModulePath ? build.call(this) : runTestDiscovery(() => build.call(this));
  };
}

restoreNodeOptions();
try {
  const requireFromCore = createCoreRequire();
  const majorVersion = parseInt(requireFromCore("../package.json").version);
  const isLabelled = isRecording && majorVersion >= MIN_LABELLED_VERSION && majorVersion <= MAX_LABELLED_VERSION;
  if (isLabelled) {
    // graceful-fs copies the functions of fs, so this precedes every module of Jest.
    const hookPath = require.resolve("./jest-inputs.cjs");
    require(hookPath);
    process.execArgv.push(`--require=${hookPath}`); // for the workers
    ignoreCrawl(requireFromCore("jest-haste-map"));
  }
  const excludedFiles = readExcludedFiles();
  if (excludedFiles.size) excludeTestFiles(requireFromCore("@jest/core"), excludedFiles);
} catch {
  // With an unknown package layout every test file runs, and every access is shared.
}
