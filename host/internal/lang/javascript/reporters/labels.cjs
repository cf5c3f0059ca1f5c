// Labels the accesses that the sandbox records, through the markers that sandbox.AccessLog documents.
// The fs functions are captured here, before a test or another hook can replace them.
const { closeSync, openSync, readFileSync, statSync } = require("node:fs");
const path = require("node:path");

const SHARED = "";
const treeDir = path.dirname(__dirname);
const isRecording = process.env.PROVEN_RECORDING === "1";

function sendMarker(verb, label) {
  try {
    if (isRecording) statSync(`/.proven/${verb}/${label}`, { throwIfNoEntry: false });
  } catch {
    // The supervisor has read the marker, whatever the result of the call.
  }
}

const labelProcess = (label) => sendMarker("process", label);
const labelNextAccess = (label) => sendMarker("next", label);

// Calls action with the process labelled, which also labels the children that it starts.
function callWithProcessLabel(label, action) {
  labelProcess(label);
  try {
    return action();
  } finally {
    labelProcess(SHARED);
  }
}

// Calls action, which must be synchronous, with its first access labelled.
function callWithAccessLabel(label, action) {
  labelNextAccess(label);
  try {
    return action();
  } catch (error) {
    labelNextAccess(SHARED); // an invalid argument throws before any access consumes the label
    throw error;
  }
}

// Makes file an input of label. If file is a test file, its inputs become inputs of label too.
function addInput(label, file) {
  try {
    closeSync(callWithAccessLabel(label, () => openSync(file, "r")));
  } catch {
    // A failed open is recorded too.
  }
}

const pendingSearches = new Set();

// Calls the asynchronous search with the process's accesses ignored. It returns only when
// every concurrent search has ended, so that no caller continues under that label.
async function runTestDiscovery(search) {
  labelProcess("ignored");
  const searchPromise = (async () => search())();
  pendingSearches.add(searchPromise);
  await Promise.allSettled([searchPromise]);
  pendingSearches.delete(searchPromise);
  while (pendingSearches.size) await Promise.allSettled(pendingSearches);
  labelProcess(SHARED);
  return searchPromise;
}

// Installed packages stay shared, which keeps each test file's record small.
const isProjectFile = (file) => file.startsWith(`${treeDir}/`) && !file.includes("/node_modules/", treeDir.length);

// Returns the absolute paths of the test files that this run must leave out.
function readExcludedFiles() {
  return new Set(JSON.parse(readFileSync(path.join(__dirname, "excluded.json"), "utf8")).map((file) => path.join(treeDir, file)));
}

module.exports = { SHARED, addInput, callWithAccessLabel, callWithProcessLabel, isProjectFile, isRecording, labelProcess, readExcludedFiles, runTestDiscovery };
