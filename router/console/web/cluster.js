// The overview's part about the ring and its nodes.
import { call } from "./api.js";
import { html, refresh } from "./dom.js";
import { amount, bytes, percent } from "./format.js";
import { field, select } from "./forms.js";
import { live } from "./live.js";
import { healthOf, isSplitting, nodesOf, shareOf, troubleOf } from "./nodes.js";
import { badge, empty, figure, grid, notice, numeric } from "./parts.js";
import { ring } from "./ring.js";

const MOST_ROWS = 256;
const MOST_SPLITS = 8;
// What each order of the partitions puts first. Equals stay in the order of the ring.
const ORDERS = {
  ring: () => 0,
  size: (partition) => Number(partition.bytes),
  load: (partition) => Number(partition.unitsPerSecond),
  health: troubleOf,
};

function chip(nodes, id) {
  const node = nodes.get(id);
  if (node === undefined) return "none";
  return html("span", { class: `chip ${node.colour}`, title: node.address }, node.number);
}

function figures(cluster, nodes) {
  const up = [...nodes.values()].filter((node) => node.tone !== "bad").length;
  const toneIf = (wrong, tone) => (wrong ? tone : "plain");
  return html("dl", { class: "figures" },
    figure("Nodes up", `${up} of ${nodes.size}`, toneIf(up < nodes.size, "bad")),
    figure("Partitions", amount(cluster.partitions)),
    figure("Under-replicated", amount(cluster.underReplicated),
      toneIf(cluster.underReplicated > 0, "warn")),
    figure("Unavailable", amount(cluster.unavailable), toneIf(cluster.unavailable > 0, "bad")),
    figure("Moves", amount(cluster.moves.length)),
    figure("Splits", amount(cluster.ring.filter(isSplitting).length)));
}

function nodeGrid(nodes) {
  const columns = ["Node", "State", "Zone", "Release",
    ...["Replicas", "Leads", "Size", "Units/s"].map(numeric)];
  return grid(columns,
    [...nodes.values()].map((node) => [
      [chip(nodes, node.id), " ", node.address],
      [badge(node.tone, node.word), " ", node.diskFull && badge("bad", "disk full"),
        node.crashing && badge("bad", "crashing"),
        node.slow && badge("bad", "slow")],
      node.zone || "–",
      node.release,
      amount(node.replicas),
      amount(node.leaders),
      bytes(node.bytes),
      amount(node.unitsPerSecond),
    ]));
}

function moveText(move, nodes) {
  const what = move.partition === "0" ? "The catalog" : `Partition ${move.partition}`;
  if (move.from === "0") return [what, " gains a replica on ", chip(nodes, move.to)];
  if (move.to === "0") return [what, " drops its replica on ", chip(nodes, move.from)];
  return [what, " moves from ", chip(nodes, move.from), " to ", chip(nodes, move.to)];
}

function splitList(cluster) {
  const splitting = cluster.ring.filter(isSplitting);
  return splitting.length > 0 && html("ul", { class: "splits" },
    splitting.slice(0, MOST_SPLITS).map(({ id, splittingOff }) =>
      html("li", {}, `Partition ${id} splits off partition ${splittingOff}`)),
    splitting.length > MOST_SPLITS &&
      html("li", {}, `And ${amount(splitting.length - MOST_SPLITS)} more`));
}

function partitionRow(partition, nodes) {
  const chips = (ids) => ids.map((id) => [chip(nodes, id), " "]);
  const { word, tone } = healthOf(partition);
  const known = partition.leader !== "0"; // Only a leader tells the size and the load.
  return [
    partition.id,
    [badge(tone, word), " ", isSplitting(partition) && badge("plain", "splitting")],
    chip(nodes, partition.leader),
    chips(partition.nodes),
    chips(partition.inSync),
    partition.firstToken === partition.lastToken ? "one" : percent(shareOf(partition)),
    known ? bytes(partition.bytes) : "–",
    known ? amount(partition.unitsPerSecond) : "–",
    partition.parent === "0" ? "–" : partition.parent,
  ];
}

function partitionGrid(cluster, nodes, rank) {
  const columns = ["Partition", "Health", "Leader", "Replicas", "In sync",
    ...["Hashes", "Size", "Units/s", "Split from"].map(numeric)];
  const shown = [...cluster.ring].sort((a, b) => rank(b) - rank(a)).slice(0, MOST_ROWS);
  const omitted = cluster.ring.length - shown.length;
  return [
    grid(columns, shown.map((partition) => partitionRow(partition, nodes))),
    omitted > 0 && empty(`And ${amount(omitted)} more. `,
      html("code", {}, "roundel status --ring"), " lists them all."),
  ];
}

// The key to those marks that are around the ring now.
function marks(cluster) {
  const words = new Map(cluster.ring.map(healthOf).map(({ tone, word }) => [tone, word]));
  if (cluster.moves.length > 0) words.set("moving", "moving");
  if (cluster.ring.some(isSplitting)) words.set("splitting", "splitting");
  return ["warn", "bad", "moving", "splitting"].map((mark) =>
    words.has(mark) && html("span", { class: mark }, words.get(mark)));
}

function summary(cluster, nodes) {
  return [
    html("figure", {}, ring(cluster, nodes),
      html("figcaption", {}, html("p", {}, "Leaders outside, followers within"), marks(cluster))),
    html("div", { class: "stack" },
      figures(cluster, nodes),
      !cluster.catalogAvailable &&
        notice("bad", "The catalog has no quorum: tables cannot be created or changed."),
      cluster.halted.length > 0 && notice("bad",
        `Halted replicas: ${cluster.halted.length}. The command "roundel status" says why.`),
      nodeGrid(nodes),
      cluster.moves.length > 0 && html("ul", { class: "moves" },
        cluster.moves.map((move) => html("li", {}, moveText(move, nodes)))),
      splitList(cluster)),
  ];
}

export function clusterView(signal) {
  const top = html("div", { class: "cluster" });
  const partitions = html("div", { id: "partitions" });
  const order = select({ name: "partition-order", change: draw },
    Object.keys(ORDERS).map((name) => [name, name]));
  const details = html("details", { toggle: draw }, html("summary", {}, "Partitions"),
    html("div", { class: "find" }, field("Order by", order)), partitions);
  let cluster;

  function draw() {
    if (!cluster) return;
    const nodes = nodesOf(cluster);
    refresh(top, summary(cluster, nodes));
    refresh(partitions, details.open && partitionGrid(cluster, nodes, ORDERS[order.value]));
  }

  async function step() {
    cluster = await call("DescribeCluster");
    draw();
  }

  return live(signal, step, top, details);
}
