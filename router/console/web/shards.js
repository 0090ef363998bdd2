// Reads all the shards of a stream, each before those that it split into.

// A browser keeps six connections to a host, and the rest of the page needs some.
const SHARDS_AT_ONCE = 4;

export class ShardReader {
  // `read` is a patient `call`, and `stream` a roundel.v1.StreamName.
  constructor(read, stream) {
    Object.assign(this, { read, stream });
    // Of the shards that are being read, by their ids.
    this.iterators = new Map();
  }

  // Once the stream is off, and has been read to its end.
  get ended() {
    return this.iterators.size === 0;
  }

  async list(parentShardId) {
    const shards = [];
    let start = "";
    do {
      const page = await this.read("DescribeStream",
        { stream: this.stream, parentShardId, exclusiveStartShardId: start });
      shards.push(...page.shards);
      start = page.lastEvaluatedShardId;
    } while (start !== "");
    return shards;
  }

  open(shards, type) {
    return inGroups(shards, async ({ shardId }) => {
      const { shardIterator } = await this.read("GetShardIterator",
        { stream: this.stream, shardId, type: `SHARD_ITERATOR_TYPE_${type}` });
      this.iterators.set(shardId, shardIterator);
    });
  }

  async start(fromOldest) {
    const shards = await this.list("");
    const parents = new Set(shards.map((shard) => shard.parentShardId));
    if (fromOldest) await this.open(shards.filter((shard) => !shard.parentShardId), "TRIM_HORIZON");
    else await this.open(shards.filter((shard) => !parents.has(shard.shardId)), "LATEST");
  }

  // Reads on in every shard, and passes each one's records to `take`.
  round(take) {
    return inGroups([...this.iterators], async ([shardId, shardIterator]) => {
      const { records, nextShardIterator } = await this.read("GetRecords", { shardIterator });
      take(records);
      if (nextShardIterator !== "") {
        this.iterators.set(shardId, nextShardIterator);
      } else {
        await this.open(await this.list(shardId), "TRIM_HORIZON");
        this.iterators.delete(shardId);
      }
    });
  }
}

async function inGroups(things, visit) {
  for (let i = 0; i < things.length; i += SHARDS_AT_ONCE) {
    await Promise.all(things.slice(i, i + SHARDS_AT_ONCE).map(visit));
  }
}
