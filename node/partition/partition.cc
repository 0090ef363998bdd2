#include "node/partition/partition.h"

#include "base/status.h"
#include "item/key.h"
#include "node/partition/read.h"
#include "node/partition/write.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

wire::Reply ReplyOrInvalid(absl::StatusOr<wire::Reply> reply) {
  if (reply.ok()) return *std::move(reply);
  return ReplyOf(wire::INVALID, std::string(MessageOf(reply.status())));
}

bool HoldsKey(const wire::Partition& partition, std::string_view key) {
  if (key.size() < sizeof(Token)) return false;
  const Token token = item::TokenOf(key);
  return partition.first_token() <= token.value && token.value <= partition.last_token();
}

}  // namespace

Partition::Partition(Host& host, NodeId node, wire::ReplicaRecord record,
                     uint64_t log_retention_bytes, capacity::Meter& meter)
    : Service(host, node, std::move(record), log_retention_bytes), meter_(meter) {}

void Partition::Handle(Call call) {
  const wire::Request& request = call.request;
  const wire::Partition& partition = replica().group();
  if (request.has_write() && HoldsKey(partition, request.write().key())) {
    const wire::Write& write = request.write();
    const RetryRecords::Identity identity = RetryRecords::Identify(
        item::TokenOf(write.key()), store::ItemKey({write.table()}, write.key()),
        request.request_id(), write);
    WriteOnce(call, identity, [&](Tenure& tenure) { return Write(request, tenure); });
  } else if (request.has_read_range() ||
             (request.has_get() && HoldsKey(partition, request.get().key()))) {
    Read(std::move(call));
  } else {
    Answer(call.caller, ReplyOf(wire::INVALID, "the request is not one for this partition"));
  }
}

Service::Verdict Partition::Write(const wire::Request& request, Tenure& tenure) {
  const TableId table{request.write().table()};
  if (auto refusal = Refusal(request, table, capacity::kWrite)) return {*std::move(refusal)};
  const std::string key = store::ItemKey(table, request.write().key());
  store::Batch changes;
  wire::Reply reply = ReplyOrInvalid(
      EvaluateWrite(request.write(), key, tenure.Latest(key), tenure.next_index().value, changes));
  meter_.Record(*host().catalog().FindTable(table), capacity::kWrite, reply.charge());
  return {std::move(reply), std::move(changes)};
}

void Partition::ServeRead(Call call) {
  const wire::Request& request = call.request;
  const TableId table{request.has_get() ? request.get().table() : request.read_range().table()};
  std::optional<wire::Reply> refusal = call.caller.backed_up()
                                           ? ReplyOf(wire::OVERLOADED)
                                           : Refusal(request, table, capacity::kRead);
  if (refusal) {
    Answer(call.caller, *std::move(refusal));
    return;
  }
  const cluster::Catalog& catalog = host().catalog();
  wire::Reply reply = request.has_get() ? ReadItem(host().store(), request, catalog.settings())
                                        : ReplyOrInvalid(ReadPage(host().store(), replica().group(),
                                                                  request, catalog.settings()));
  meter_.Record(*catalog.FindTable(table), capacity::kRead, reply.charge());
  Answer(call.caller, std::move(reply));
}

std::optional<wire::Reply> Partition::Refusal(const wire::Request& request, TableId id,
                                              capacity::Flow flow) {
  const cluster::Catalog& catalog = host().catalog();
  if (catalog.version() < fence_) return ReplyOf(wire::NOT_READY);
  const wire::Table* table = catalog.FindTable(id);
  if (table == nullptr && catalog.version() < request.catalog_version()) {
    return ReplyOf(wire::NOT_READY);
  }
  if (table == nullptr || table->deleting()) return ReplyOf(wire::NO_SUCH_TABLE);

  // A page is admitted once, in its first part.
  if (request.repeated() || request.read_range().has_bytes_before()) return std::nullopt;
  const std::optional<Duration> wait = meter_.Admit(catalog, *table, flow, host().loop().Now());
  if (!wait) return std::nullopt;
  wire::Reply reply = ReplyOf(wire::THROTTLED);
  reply.set_retry_after_millis(std::chrono::floor<std::chrono::milliseconds>(*wait).count() + 1);
  return reply;
}

void Partition::OnTenure(Tenure& tenure) {
  Service::OnTenure(tenure);
  fence_ = store::DecodeNumber(tenure.Latest(store::FenceKey(replica().id())));
  RaiseFence();
}

void Partition::Tick() {
  Service::Tick();
  RaiseFence();
}

// Drops the items of the tables that are being deleted. The same entry bars every later leader from
// serving under a catalog in which they still exist, however stale it and its routers are.
void Partition::RaiseFence() {
  const cluster::Catalog& catalog = host().catalog();
  Tenure* tenure = writable();
  if (tenure == nullptr || catalog.fence() <= fence_) return;
  const wire::Partition& partition = replica().group();
  store::Batch changes;
  for (const auto& [name, table] : catalog.tables()) {
    if (!table->deleting() || table->version() <= fence_) continue;
    const store::Range items =
        store::ItemRange({table->id()}, {partition.first_token()}, {partition.last_token()});
    changes.DeleteRange(items.begin, items.end);
  }
  fence_ = catalog.fence();
  changes.Put(store::FenceKey(replica().id()), store::EncodeNumber(fence_));
  tenure->Commit(std::move(changes), nullptr);
}

wire::NodeDescription::Replica Partition::Describe() {
  wire::NodeDescription::Replica description = Service::Describe();
  if (description.leader()) {
    description.set_fence(store::DecodeNumber(host().store().Get(store::FenceKey(replica().id()))));
  }
  return description;
}

}  // namespace roundel::node
