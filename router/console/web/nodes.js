// A cluster's description, with its nodes numbered and coloured alike wherever they are shown.

const COLOURS = 8;
const STATES = {
  NODE_STATE_UP: { word: "up", tone: "good" },
  NODE_STATE_DRAINING: { word: "draining", tone: "warn" },
  NODE_STATE_LEAVING: { word: "leaving", tone: "warn" },
  NODE_STATE_DOWN: { word: "down", tone: "bad" },
  NODE_STATE_DEAD: { word: "dead", tone: "bad" },
};

// By id.
export function nodesOf(cluster) {
  return new Map(cluster.nodes.map((node, i) => [node.id, {
    ...node,
    ...(STATES[node.state] || { word: "unknown", tone: "warn" }),
    number: i + 1,
    colour: `colour-${i % COLOURS}`,
  }]));
}

export function healthOf(partition) {
  const inSync = partition.inSync.length;
  if (partition.leader === "0" || 2 * inSync <= partition.nodes.length) {
    return { word: "unavailable", tone: "bad" };
  }
  if (inSync < partition.nodes.length) return { word: "under-replicated", tone: "warn" };
  return { word: "healthy", tone: "good" };
}

// Greater for a partition in worse health.
export function troubleOf(partition) {
  return ["good", "warn", "bad"].indexOf(healthOf(partition).tone);
}

export function isSplitting(partition) {
  return partition.splittingOff !== "0";
}

// Its part of all the tokens, from 0 to 1. A Number could not tell close tokens apart.
export function shareOf(partition) {
  return (Number(BigInt(partition.lastToken) - BigInt(partition.firstToken)) + 1) / 2 ** 64;
}
