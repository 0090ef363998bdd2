// Draws the ring. Each partition is a sector, clockwise from the top by token: its leader is the
// wide outer band, and its followers the bands within. The nodes sit inside, with an arrow for
// each move.
import { svg } from "./dom.js";
import { count } from "./format.js";
import { healthOf } from "./nodes.js";

const TOKENS = 2 ** 64;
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

function arc(partition, radius, classes) {
  const first = Number(partition.firstToken) / TOKENS;
  const last = Number(partition.lastToken) / TOKENS;
  const gap = Math.min(0.002, (last - first) / 10);
  const [start, end] = [first + gap, last - gap].map((turn) => pathTo(pointAt(turn, radius)));
  const large = last - first - 2 * gap > 0.5 ? 1 : 0;
  return svg("path", { class: classes, d: `M${start} A${radius} ${radius} 0 ${large} 1 ${end}` });
}

function sector(partition, nodes, moving) {
  const colourOf = (id) => (nodes.has(id) ? nodes.get(id).colour : "nobody");
  const followers = partition.nodes.filter((id) => id !== partition.leader);
  const { word, tone } = healthOf(partition);
  const leader = nodes.has(partition.leader) ? nodes.get(partition.leader).address : "nobody";
  return svg("g", { class: "sector" },
    svg("title", {}, `Partition ${partition.id}: ${word}, led by ${leader}`),
    arc(partition, LEADER_RADIUS, `leader ${colourOf(partition.leader)}`),
    followers.map((id, i) => arc(partition, LEADER_RADIUS - 17 - 8 * i,
      `follower ${partition.inSync.includes(id) ? colourOf(id) : "nobody"}`)),
    tone !== "good" && arc(partition, MARK_RADIUS, `mark ${tone}`),
    moving && arc(partition, MARK_RADIUS + 7, "mark moving"));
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
    cluster.ring.map((partition) => sector(partition, nodes, moving.has(partition.id))),
    between.map((move) => arrow(move, nodes, radius)),
    [...nodes.values()].map((node) => disc(node, nodes, radius)));
}
