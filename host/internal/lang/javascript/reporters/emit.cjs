// Prints one event. With no name it concerns the file, and with no file the whole run.
module.exports = (event, file = "", name = "", output = "") =>
  process.stdout.write(`\n@proven-event ${JSON.stringify({ event, file, name, output })}\n`);
