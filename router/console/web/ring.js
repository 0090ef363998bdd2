// Draws the ring. Each partition is a sector, clockwise from the top by token: its leader is the
// wide outer band, and its followers the bands within. The nodes sit inside, with an arrow for
// each move.
import { svg } from "./dom.js";
import { amount, bytes, count } from "./format.js";
import { healthOf, isSplitting, shareOf, troubleOf } from "./nodes.js";

// With more partitions than this, narrow neighbours share a sector.
const MOST_SECTORS = 256;
// Of a turn. A hot key's partition may have a single token, and must still be seen.
const LEAST_WIDTH = 1 / MOST_SECTORS;
const LEADER_RADIUS = 140;
const MARK_RADIUS = 157;
const NODE_ORBIT = 70;

// `turn` goes from 0 to 1.
function pointAt(turn, radius) {
  return [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];
}

function pathTo(point) {
  return point.map((coordinate) => coordinate.toFixed(2)).join(" ");
}

// Each has its partitions, and the turns at which it starts and ends.
function layOut(partitions) {
  const crowded = partitions.length > MOST_SECTORS;
  const groups = [];
  let open = null;
  for (const partition of partitions) {
    const share = shareOf(partition);
    if (!crowded || open === null || Math.max(open.share, share) >= LEAST_WIDTH) {
      open = { partitions: [], share: 0 };
      groups.push(open);
    }
    open.partitions.push(partition);
    open.share += share;
  }
  const widthOf = (group) => Math.max(group.share, LEAST_WIDTH);
  const total = groups.reduce((sum, group) => sum + widthOf(group), 0);
  let end = 0;
  return groups.map((group) => {
    const start = end;
    end += widthOf(group) / total;
    return { partitions: group.partitions, start, end };
  });
}

// In steps of up to a quarter turn: the ends of a longer arc do not fix its centre well.
function arc({ start, end }, radius, classes) {
  const gap = Math.min(0.002, (end - start) / 10);
  const length = end - start - 2 * gap;
  const steps = Math.ceil(4 * length);
  const points = Array.from({ length: steps + 1 }, (_, i) =>
    pathTo(pointAt(start + gap + (length * i) / steps, radius)));
  return svg("path", { class: classes, d: `M${points.join(` A${radius} ${radius} 0 0 1 `)}` });
}

// The one that stands for a shared sector: in the worst health, and then the busiest.
function foremost(partitions) {
  return partitions.reduce((a, b) =>
    ((troubleOf(b) - troubleOf(a) || b.unitsPerSecond - a.unitsPerSecond) > 0 ? b : a));
}

function titleOf(partition, neighbours, nodes) {
  const leader = nodes.has(partition.leader) ? nodes.get(partition.leader).address : "nobody";
  return [
    `Partition ${partition.id}: ${healthOf(partition).word}, led by ${leader}`,
    nodes.has(partition.leader) &&
      `${bytes(partition.bytes)}, ${amount(partition.unitsPerSecond)} units/s`,
    isSplitting(partition) && `Splitting off partition ${partition.splittingOff}`,
    neighbours > 0 && `Shares this sector with ${count(neighbours, "other partition")}`,
  ].filter(Boolean).join("\n");
}

function sector(place, nodes, moving) {
  const partition = foremost(place.partitions);
  const colourOf = (id) => (nodes.has(id) ? nodes.get(id).colour : "nobody");
  const followers = partition.nodes.filter((id) => id !== partition.leader);
  const { tone } = healthOf(partition);
  return svg("g", { class: "sector" },
    svg("title", {}, titleOf(partition, place.partitions.length - 1, nodes)),
    arc(place, LEADER_RADIUS, `leader ${colourOf(partition.leader)}`),
    followers.map((id, i) => arc(place, LEADER_RADIUS - 17 - 8 * i,
      `follower ${partition.inSync.includes(id) ? colourOf(id) : "nobody"}`)),
    tone !== "good" && arc(place, MARK_RADIUS, `mark ${tone}`),
    place.partitions.some(isSplitting) && arc(place, MARK_RADIUS + 7, "mark splitting"),
    place.partitions.some(({ id }) => moving.has(id)) &&
      arc(place, MARK_RADIUS + 7, "mark moving"));
}

function placeOf(node, nodes) {
  return pointAt((node.number - 1) / nodes.size, NODE_ORBIT);
}

function disc(node, nodes, radius) {
  return svg("g", {
    class: `disc ${node.colour} ${node.tone}`,
    transform: `translate(${pathTo(placeOf(node, nodes))})`,
  },
  svg("title", {}, `${node.address}: ${node.word}`),
  svg("circle", { r: radius }),
  radius >= 8 && svg("text", {}, node.number));
}

// It bends through the middle, and stops short of both discs.
function arrow(move, nodes, discRadius) {
  const [from, to] = [move.from, move.to].map((id) =>
    pathTo(pointAt((nodes.get(id).number - 1) / nodes.size, NODE_ORBIT - discRadius - 4)));
  return svg("path", { class: "move", d: `M${from} Q0 0 ${to}`, "marker-end": "url(#arrowhead)" });
}

export function ring(cluster, nodes) {
  const moving = new Set(cluster.moves.map((move) => move.partition));
  const between = cluster.moves.filter((move) => nodes.has(move.from) && nodes.has(move.to));
  const radius = Math.min(16, (0.85 * Math.PI * NODE_ORBIT) / nodes.size);
  const label = `The ring: ${count(cluster.ring.length, "partition")} on ` +
    count(nodes.size, "node");
  return svg("svg", { viewBox: "-170 -170 340 340", role: "img", "aria-label": label },
    svg("marker", { id: "arrowhead", viewBox: "0 0 8 8", refX: 6, refY: 4, orient: "auto",
      markerWidth: 5, markerHeight: 5 }, svg("path", { d: "M0 0 L8 4 L0 8 z" })),
    layOut(cluster.ring).map((place) => sector(place, nodes, moving)),
    between.map((move) => arrow(move, nodes, radius)),
    [...nodes.values()].map((node) => disc(node, nodes, radius)));
}
