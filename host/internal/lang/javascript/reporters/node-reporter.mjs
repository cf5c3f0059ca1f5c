import { inspect } from "node:util";

const formatEventLine = (...fields) => `\n@proven-test ${JSON.stringify(fields)}\n`;

export default async function* (events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:diagnostic" && /^(Error|Warning)/.test(data.message)) yield formatEventLine("note", "", data.message);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const name = [...titles.slice(0, data.nesting), data.name].join(" > ");
    const error = data.details?.error;
    if (data.skip || data.todo || (data.expectFailure && type === "test:pass")) yield formatEventLine("skipped", name);
    else if (error && error.failureType !== "subtestsFailed") yield formatEventLine("failed", name, error.cause?.stack ?? inspect(error.cause ?? error));
    else if (data.details?.type !== "suite") yield formatEventLine("passed", name);
  }
}
