// Makes one call with the JavaScript SDK, and prints its result or its error's name.
//   node sdk_call.cjs OPERATION JSON

const sdk = require("@aws-sdk/client-dynamodb");

const [operation, parameters] = process.argv.slice(2);
const client = new sdk.DynamoDBClient({ endpoint: process.env.AWS_ENDPOINT_URL });
client.send(new sdk[`${operation}Command`](JSON.parse(parameters))).then(
  (result) => console.log(JSON.stringify(result)),
  (error) => {
    console.error(`An error occurred (${error.name})`);
    process.exitCode = 1;
  },
);
