// The overview's part about the ring and its nodes.
import { call } from "./api.js";
import { html, refresh } from "./dom.js";
import { amount } from "./format.js";
import { live } from "./live.js";
import { healthOf, nodesOf } from "./nodes.js";
import { badge, figure, grid, notice, numeric } from "./parts.js";
import { ring } from "./ring.js";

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
    figure("Moves", amount(cluster.moves.length)));
}

function nodeGrid(nodes) {
  return grid(["Node", "State", "Zone", "Release", numeric("Replicas"), numeric("Leads")],
    [...nodes.values()].map((node) => [
      [chip(nodes, node.id), " ", node.address],
      [badge(node.tone, node.word), " ", node.diskFull && badge("bad", "disk full"),
        node.crashing && badge("bad", "crashing"),
        node.slow && badge("bad", "slow")],
      node.zone || "–",
      node.release,
      amount(node.replicas),
      amount(node.leaders),
    ]));
}

function moveText(move, nodes) {
  const what = move.partition === "0" ? "The catalog" : `Partition ${move.partition}`;
  if (move.from === "0") return [what, " gains a replica on ", chip(nodes, move.to)];
  if (move.to === "0") return [what, " drops its replica on ", chip(nodes, move.from)];
  return [what, " moves from ", chip(nodes, move.from), " to ", chip(nodes, move.to)];
}

function partitionGrid(cluster, nodes) {
  const chips = (ids) => ids.map((id) => [chip(nodes, id), " "]);
  return grid(["Partition", "Health", "Leader", "Replicas", "In sync"],
    cluster.ring.map((partition) => {
      const { word, tone } = healthOf(partition);
      return [partition.id, badge(tone, word), chip(nodes, partition.leader),
        chips(partition.nodes), chips(partition.inSync)];
    }));
}

// The key to those marks that are around the ring now.
function marks(cluster) {
  const words = new Map(cluster.ring.map(healthOf).map(({ tone, word }) => [tone, word]));
  if (cluster.moves.length > 0) words.set("moving", "moving");
  return ["warn", "bad", "moving"].map((mark) =>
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
        cluster.moves.map((move) => html("li", {}, moveText(move, nodes))))),
  ];
}

export function clusterView(signal) {
  const top = html("div", { class: "cluster" });
  const partitions = html("div");
  const details = html("details", { toggle: draw }, html("summary", {}, "Partitions"), partitions);
  let cluster;

  function draw() {
    const nodes = nodesOf(cluster);
    refresh(top, summary(cluster, nodes));
    refresh(partitions, details.open && partitionGrid(cluster, nodes));
  }

  async function step() {
    cluster = await call("DescribeCluster");
    draw();
  }

  return live(signal, step, top, details);
}
