// Serves a module's `handler` over HTTP, as Lambda's runtime would call it.
//   node serve.js MODULE PORT
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const [module, port] = process.argv.slice(2);
const { handler } = await import(pathToFileURL(module));

// A handler is written for one event at a time.
let turn = Promise.resolve();

async function serve(request, response) {
  try {
    const answer = await handler(await json(request), { functionName: module });
    response.end(JSON.stringify(answer ?? null));
  } catch (error) {
    response.statusCode = 500;
    response.end(JSON.stringify({ errorType: error?.name, errorMessage: error?.message }));
  }
}

createServer((request, response) => {
  turn = turn.then(() => serve(request, response));
}).listen(Number(port), "127.0.0.1", () => console.error(`serving ${module} on port ${port}`));
