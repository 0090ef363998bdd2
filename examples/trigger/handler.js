// A Lambda handler for a table's stream, which knows nothing of Roundel. It prints each change.
import { BatchProcessor, EventType, processPartialResponse } from "@aws-lambda-powertools/batch";

const processor = new BatchProcessor(EventType.DynamoDBStreams);

async function handleRecord({ eventName, dynamodb }) {
  console.log(JSON.stringify({ event: eventName, key: dynamodb.Keys, item: dynamodb.NewImage }));
}

export const handler = (event, context) =>
  processPartialResponse(event, handleRecord, processor, { context, processInParallel: false });
