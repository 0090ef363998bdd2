// Makes one call of any kind with grpc-js. It prints a line of JSON for each response, and then
// one for the status. Standard input has the call, as test_grpc_clients.py describes it.

const fs = require("node:fs");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const asked = JSON.parse(fs.readFileSync(0, "utf8"));
const [service, name] = asked.method.split("/");
const method = loader.loadSync(["roundel/v1/roundel.proto", "grpc/health/v1/health.proto"], {
  includeDirs: [asked.protos],
  longs: String,
  enums: String,
  bytes: String,
})[service][name];

const credentials = asked.ca
  ? grpc.credentials.createSsl(fs.readFileSync(asked.ca))
  : grpc.credentials.createInsecure();
const client = new grpc.Client(asked.address, credentials, asked.channel);
const metadata = grpc.Metadata.fromHttp2Headers(asked.metadata);
const options = { deadline: Date.now() + 1000 * asked.timeout };
const codec = [method.path, method.requestSerialize, method.responseDeserialize];
const print = (line) => console.log(JSON.stringify(line));

let call;
if (method.requestStream) {
  call = client.makeBidiStreamRequest(...codec, metadata, options);
  for (const request of asked.requests) call.write(request);
  call.end();
} else if (method.responseStream) {
  call = client.makeServerStreamRequest(...codec, asked.requests[0], metadata, options);
} else {
  call = client.makeUnaryRequest(...codec, asked.requests[0], metadata, options, (_, response) => {
    if (response) print({ response });
  });
}
call.on("data", (response) => print({ response }));
call.on("error", () => {}); // The status has it.
call.on("status", ({ code, details, metadata: trailers }) => {
  const status = trailers.get("grpc-status-details-bin")[0]?.toString("base64");
  // Responses may still be on their way through the stream.
  process.once("beforeExit", () => print({ code, details, status }));
  client.close();
});
