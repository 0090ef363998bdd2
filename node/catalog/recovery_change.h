// What point-in-time recovery does to the catalog (docs/recovery.md).
//
// Windows are reckoned by Clocks::HistoryTime, so that one wrong clock drops no history. Where a
// change needs that time and it is not known, the reply is NOT_READY.
#pragma once

#include <optional>
#include <span>

#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

using HistoryTime = std::optional<cluster::Stamp>;

// Gives a table that is yet to be put a new history, unless the period is zero.
void StartRecovery(uint32_t period_seconds, wire::Table& table, CatalogEdit& edit);
void StopRecovery(wire::Table& table, CatalogEdit& edit);

// These are parts of EvaluateChange. Those that may give nothing give a refusal.
std::optional<wire::Reply> AlterRecovery(const wire::CatalogChange::AlterTable& change,
                                         HistoryTime now, wire::Table& table, CatalogEdit& edit);
// Settles the time of a restore, and pins the source's history there. `target` is yet to be put.
std::optional<wire::Reply> PinSource(wire::Table& target, HistoryTime now, CatalogEdit& edit);
void UnpinSource(const wire::Table& target, CatalogEdit& edit);
wire::Reply EvaluateRewind(const wire::CatalogChange::RewindTables& change, HistoryTime now,
                           CatalogEdit& edit);

// Opens a new history's window, and forgets dropped ones, once every partition has the fence
// `fenced`. No stamp that they gave before it is later than `now`. Says whether the table changed.
bool SettleRecovery(uint64_t fenced, cluster::Stamp now, wire::Table& table);
// Takes the rewind of these tables to its next step, once every partition has done the present one.
// No stamp that they have given is later than `now`.
void AdvanceRewind(std::span<const cluster::Table* const> tables, cluster::Stamp now,
                   Leadership& leadership);
// Lets go of the history that has passed out of each table's period.
void AdvanceHorizons(const cluster::Catalog& catalog, cluster::Stamp now, Leadership& leadership);

}  // namespace roundel::node
