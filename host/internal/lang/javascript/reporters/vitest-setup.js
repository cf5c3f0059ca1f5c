// The first setup file of each test file. Vitest evaluates it again each time, unlike the module that it requires.
import { createRequire } from "node:module";

createRequire(import.meta.url)("./vitest-worker.cjs").startTestFile(globalThis.__vitest_worker__);
