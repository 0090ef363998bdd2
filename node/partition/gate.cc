#include "node/partition/gate.h"

#include "cluster/layout.h"
#include "node/replica/call.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

void DropRows(const wire::Partition& partition, TableId id, const Leadership& leadership,
              store::Batch& changes) {
  leadership.Clear(store::ItemRange(id, {partition.first_token()}, {partition.last_token()}),
                   changes);
  const std::string collections = store::CollectionKey(cluster::OriginOf(partition), id, {});
  leadership.Clear(SliceOf(partition, collections), changes);
  // Around those, since an origin's prefix also has its descendants'.
  const store::Range own = store::Prefixed(store::TablePrefix({partition.id()}, id));
  const store::Range shared = store::Prefixed(store::CollectionKey({partition.id()}, id, {}));
  leadership.Clear({own.begin, shared.begin}, changes);
  leadership.Clear({shared.end, own.end}, changes);
}

// A table with recovery leaves its items and its history to the backup that it becomes.
bool IsDroppingItems(const cluster::Table& table) {
  return table.entry.deleting() && (!table.has_recovery() || table.entry.has_backup());
}

// A stream and a history outlive their table, and an index does not.
bool IsDeleting(const wire::Request& request, const cluster::Table& table, TableId id) {
  if (id == table.history()) return IsDroppingItems(table);
  // A router that has not heard of the deletion must not take that backup for the table.
  if (table.has_recovery() && table.entry.has_backup() && !request.read_range().of_backup()) {
    return true;
  }
  if (const wire::Stream* stream = table.FindStream(id)) {
    return stream->state() == wire::Stream::DELETING;
  }
  const cluster::Index* index = table.FindIndex(id);
  return table.entry.deleting() || (index != nullptr && index->deleting());
}

// Empty for a scan, which unlike a query has bounds with different tokens.
std::string_view KeyAskedFor(const wire::Request& request) {
  if (request.has_write()) return request.write().key();
  if (request.has_get()) return request.get().key();
  const std::string_view lower = request.read_range().lower();
  const bool query = lower.size() > sizeof(Token) &&
                     request.read_range().upper().starts_with(lower.substr(0, sizeof(Token)));
  return query ? lower : std::string_view();
}

// What a byte would cost if nothing were rounded, outside a transaction.
double PriceOfByte(const wire::Request& request, capacity::Flow flow,
                   const wire::Settings& settings) {
  if (flow == capacity::kWrite) return 1.0 / capacity::kWriteUnitBytes;
  return (request.eventual() ? 0.5 : 1) / settings.read_unit_bytes();
}

}  // namespace

wire::Reply BeingRewound(const cluster::Table& table) {
  return ReplyOf(wire::NOT_READY, "Table is being rewound: " + table.entry.name());
}

Gate::Gate(Host& host, const Replica& replica, capacity::Meter& meter, Statistics& statistics)
    : host_(host), replica_(replica), meter_(meter), statistics_(statistics) {}

void Gate::Begin(Leadership& leadership) {
  fence_ = store::DecodeNumber(leadership.Latest(store::FenceKey(replica_.id())));
}

uint64_t Gate::applied_fence() const {
  return store::DecodeNumber(host_.store().Get(store::FenceKey(replica_.id())));
}

void Gate::Follow(Leadership& leadership) {
  if (host_.catalog().fence() > fence_) Raise(leadership);
}

void Gate::Cover(const cluster::Table& table, Leadership& leadership) {
  if (table.entry.version() > fence_) Raise(leadership);
}

void Gate::Raise(Leadership& leadership) {
  const cluster::Catalog& catalog = host_.catalog();
  store::Batch changes;
  for (const auto& [name, table] : catalog.tables()) {
    if (table->entry.version() <= fence_) continue;
    if (IsDroppingItems(*table)) {
      DropRows(replica_.group(), table->id(), leadership, changes);
      if (table->has_recovery()) DropRows(replica_.group(), table->history(), leadership, changes);
    }
    for (const wire::DroppedHistory& history : table->entry.dropped_histories()) {
      DropRows(replica_.group(), {history.id()}, leadership, changes);
    }
    if (const uint64_t since = table->entry.ttl_since(); since > fence_) {
      leadership.Clear({store::ExpiryBackfillKey(replica_.id(), table->id(), 0),
                        store::ExpiryBackfillKey(replica_.id(), table->id(), since)},
                       changes);
    }
    for (const wire::Stream& stream : table->entry.streams()) {
      if (stream.state() == wire::Stream::DELETING)
        DropRows(replica_.group(), {stream.id()}, leadership, changes);
    }
    for (const cluster::Index& index : table->indexes) {
      if (table->entry.deleting() || index.deleting()) {
        DropRows(replica_.group(), index.id(), leadership, changes);
      }
    }
  }
  Leadership::Done done;
  if (!changes.empty()) done = [this](bool /*applied*/) { statistics_.ForgetBytes(); };
  fence_ = catalog.version();
  changes.Put(store::FenceKey(replica_.id()), store::EncodeNumber(fence_));
  leadership.Propose(std::move(changes), std::move(done));
}

Gate::TableOrRefusal Gate::Find(const wire::Request& request, TableId id) const {
  const cluster::Catalog& catalog = host_.catalog();
  const cluster::Table* table = catalog.FindTable(id);
  if (table != nullptr) host_.bulk_queue().NoteUse(table->id());
  if (!open() || (table == nullptr && catalog.version() < request.catalog_version())) {
    return ReplyOf(wire::NOT_READY);
  }
  if (table == nullptr || IsDeleting(request, *table, id)) return ReplyOf(wire::NO_SUCH_TABLE);
  // A loader's late write must not reach a table that has begun to serve.
  if (request.from_loader()
          ? !cluster::IsBeingLoaded(table->entry)
          : table->restoring() && !request.has_measure() && !request.has_deliver()) {
    // The sender may know that the restore has finished.
    const bool behind = catalog.version() < request.catalog_version();
    return ReplyOf(behind ? wire::NOT_READY : wire::NO_SUCH_TABLE);
  }
  return table;
}

Gate::TableOrRefusal Gate::FindForWrite(const wire::Request& request, TableId id,
                                        Leadership& leadership) {
  TableOrRefusal found = Find(request, id);
  const auto* table = std::get_if<const cluster::Table*>(&found);
  // The fence goes into the log ahead of the write. Otherwise a later leader with an older catalog
  // could change the item without, say, the index entry that this write gives it.
  if (table != nullptr) Cover(**table, leadership);
  return found;
}

std::optional<wire::Reply> Gate::Throttle(const wire::Request& request, TableId id,
                                          capacity::Flow flow, std::string_view key) {
  // An earlier attempt may yet take effect, and a refusal would say that nothing changed.
  if (request.in_doubt()) return std::nullopt;
  if (key.empty()) key = KeyAskedFor(request);
  const cluster::Catalog& catalog = host_.catalog();
  const wire::Table& account = *catalog.FindAccount(id);
  const std::optional<Duration> wait = meter_.Admit(
      catalog, account, flow, {.key = key, .access_key = request.access_key()}, host_.loop().Now());
  if (!wait) return std::nullopt;
  wire::Reply reply = ReplyOf(wire::THROTTLED);
  reply.set_throttled_write(flow == capacity::kWrite);
  reply.set_retry_after_millis(std::chrono::floor<std::chrono::milliseconds>(*wait).count() + 1);
  if (&account != &catalog.FindTable(id)->entry) reply.set_throttled_index(id.value);
  return reply;
}

bool Gate::WouldAdmit(const wire::Request& request, TableId id, capacity::Flow flow) const {
  const wire::Table* account = catalog().FindAccount(id);
  return account != nullptr &&
         (request.in_doubt() || meter_.WouldAdmit(catalog(), *account, flow, host_.loop().Now()));
}

void Gate::Charge(const wire::Request& request, const cluster::Table& table, capacity::Flow flow,
                  const wire::Reply& reply, std::string_view key) {
  if (key.empty()) key = KeyAskedFor(request);
  const cluster::Catalog& catalog = host_.catalog();
  const Instant now = host_.loop().Now();
  const auto record = [&](const wire::Table& account, const wire::Charge& charge, double price) {
    meter_.Record(account, flow, charge,
                  {key, price * static_cast<double>(charge.bytes()), request.access_key()}, now);
  };
  // A split does not lighten a scan.
  if (!key.empty()) {
    double units = reply.charge().units();
    for (const wire::IndexCharge& part : reply.index_charges()) units += part.charge().units();
    statistics_.NoteRequest(item::TokenOf(key), units);
  }
  // Or the table would begin to serve in debt for its own loading.
  if (request.from_loader()) return;
  const double price = PriceOfByte(request, flow, catalog.settings());
  const bool doubled = request.has_prepare() || request.has_read_versions();
  record(table.entry, reply.charge(), doubled ? 2 * price : price);
  for (const wire::IndexCharge& part : reply.index_charges()) {
    // A vector index costs none.
    if (part.charge().units() == 0) continue;
    record(*catalog.FindAccount({part.index()}), part.charge(), price);
  }
}

}  // namespace roundel::node
