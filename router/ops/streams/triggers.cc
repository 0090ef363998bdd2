// The operations on triggers. The catalog decides them all; see node/catalog/trigger_keeper.h.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/job.h"
#include "cluster/streams.h"
#include "item/messages.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/streams/subscription.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxTriggersListed = 20;
constexpr size_t kMaxCopyNameBytes = 100;
constexpr size_t kMaxCheckpointErrorBytes = 500;
constexpr int kMaxLeasesReleased = 10'000;

absl::Status TriggerNotFound() {
  return absl::NotFoundError("Requested resource not found: The trigger has been deleted");
}

// The table's name is what the caller was authorized for, so the trigger must be that table's.
Answer<Stream> StreamOfTrigger(Context context, std::string table, uint64_t id) {
  cluster::CatalogPtr catalog = context.proxy.catalog();
  if (catalog == nullptr || cluster::FindTrigger(catalog->cluster(), id) == nullptr) {
    CO_ASSIGN_OR_RETURN(catalog, co_await context.proxy.ConfirmedCatalog(context.deadline));
  }
  const wire::Trigger* trigger = cluster::FindTrigger(catalog->cluster(), id);
  if (trigger == nullptr || trigger->table() != table) co_return TriggerNotFound();
  const TableId stream{trigger->stream()};
  co_return co_await FindStream(context, stream);
}

Answer<wire::TriggerState> AskAboutTrigger(Context context, wire::Request request) {
  CO_ASSIGN_OR_RETURN(wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(request), context.deadline));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return TriggerNotFound();
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return std::move(*reply.mutable_trigger_state());
}

void FillTrigger(const wire::Trigger& trigger, const Stream& stream, v1::Trigger& out) {
  out.set_id(trigger.id());
  out.set_name(trigger.name());
  out.mutable_stream()->set_table_name(trigger.table());
  out.mutable_stream()->set_label(stream.summary().name.label);
  // The API's enum has the same values, after an UNSPECIFIED one.
  out.set_view(static_cast<v1::StreamView>(stream.entry->view() + 1));
  out.set_created_unix_millis(trigger.created_unix_millis());
}

// Zero would mean whichever record is the oldest by the time of the first read, and so would hide a
// gap in a shard that is empty now. A closed shard keeps it, and passes it on to children that have
// been trimmed already.
Answer<uint64_t> OldestPosition(Context context, const Stream& stream, const Shard& shard) {
  if (stream.HasChildren(shard)) co_return 0;
  const ShardRead read{.shard = shard.number};
  CO_ASSIGN_OR_RETURN(const wire::StreamPage page, co_await ReadShard(context, stream, read));
  const uint64_t oldest = std::max({page.trimmed_below(), shard.start(), uint64_t{1}});
  co_return oldest;
}

// It starts where a subscription would.
Answer<wire::Trigger> AddTrigger(Context context, v1::CreateTriggerRequest request) {
  SubscribeRequest subscribe;
  subscribe.mutable_stream()->set_table_name(request.table_name());
  subscribe.set_from_oldest(request.from_oldest());
  CO_ASSIGN_OR_RETURN(const SubscribeResponse start, co_await Run(context, std::move(subscribe)));

  wire::CatalogChange change;
  wire::CreateTrigger& create = *change.mutable_create_trigger();
  create.mutable_trigger()->set_name(request.name());
  create.mutable_trigger()->set_table(request.table_name());
  create.mutable_trigger()->set_stream(start.stream.id().value);
  std::vector<Answer<uint64_t>> asks;
  for (const auto& [shard, position] : start.bookmark.positions) {
    wire::Checkpoint& checkpoint = *create.add_start();
    checkpoint.set_shard(shard.value);
    checkpoint.set_position(position);
    if (!request.from_oldest()) continue;
    asks.push_back(OldestPosition(context, start.stream, *start.stream.FindShard(shard)));
  }
  const std::vector<absl::StatusOr<uint64_t>> oldest = co_await WhenAll(std::move(asks));
  for (int i = 0; i < std::ssize(oldest); ++i) {
    CO_RETURN_IF_ERROR(oldest[i].status());
    create.mutable_start(i)->set_position(*oldest[i]);
  }
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await ChangeCatalog(context, std::move(change)));
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return reply.trigger();
}

// The age of the first record from the position on, in the shard or else in its descendants.
Answer<Duration> LagOfShard(Context context, Stream stream, ShardNumber shard, uint64_t position) {
  CO_ASSIGN_OR_RETURN(stream, co_await FindStream(context, stream.id(), shard));
  if (stream.FindShard(shard) == nullptr) co_return ShardNotFound();
  const ShardRead read{
      .shard = shard, .position = position, .limit = 1, .eventual = true, .without_images = true};
  const absl::StatusOr<wire::StreamPage> page = co_await ReadShard(context, stream, read);
  if (position != 0 && page.status() == TrimmedData()) {
    co_return co_await LagOfShard(context, stream, shard, 0);
  }
  CO_RETURN_IF_ERROR(page.status());
  Duration lag{};
  if (!page->records().empty()) {
    const WallTime written = FromUnixMillis(page->records(0).written_unix_millis());
    // Zero says that there is no record, whatever the clocks say.
    lag = std::max<Duration>(context.loop.WallClock() - written, 1ms);
  } else if (const Shard& closed = *stream.FindShard(shard); stream.HasChildren(closed)) {
    for (const ShardNumber child : closed.children) {
      CO_ASSIGN_OR_RETURN(const Duration below, co_await LagOfShard(context, stream, child, 0));
      lag = std::max(lag, below);
    }
  }
  co_return lag;
}

Answer<v1::TriggerDescription> DescriptionOfTrigger(Context context, wire::Trigger trigger) {
  const TableId id{trigger.stream()};
  CO_ASSIGN_OR_RETURN(const Stream stream, co_await FindStream(context, id));
  wire::Request request;
  request.mutable_describe_trigger()->set_trigger(trigger.id());
  CO_ASSIGN_OR_RETURN(const wire::TriggerState state,
                      co_await AskAboutTrigger(context, std::move(request)));
  v1::TriggerDescription out;
  FillTrigger(trigger, stream, *out.mutable_trigger());
  *out.mutable_copies() = state.copies();
  out.set_shards(state.leases_size());
  out.set_records_given_up(state.records_given_up());
  out.set_gaps(state.gaps());

  std::vector<Answer<Duration>> asks;
  for (const wire::ShardLease& lease : state.leases()) {
    const wire::Checkpoint& checkpoint = lease.checkpoint();
    if (out.error().empty()) out.set_error(checkpoint.error());
    asks.push_back(
        LagOfShard(Patiently(context), stream, {checkpoint.shard()}, checkpoint.position()));
  }
  const std::vector<absl::StatusOr<Duration>> lags = co_await WhenAll(std::move(asks));
  Duration longest{};
  for (const absl::StatusOr<Duration>& lag : lags) {
    if (!lag.ok()) co_return out;
    longest = std::max(longest, *lag);
  }
  out.set_lag_millis(longest / 1ms);
  co_return out;
}

}  // namespace

Answer<v1::CreateTriggerResponse> Run(Context context, v1::CreateTriggerRequest request) {
  Constraints constraints;
  constraints.CheckTableName("name", request.name());
  CO_RETURN_IF_ERROR(constraints.status());
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  CO_RETURN_IF_ERROR(cluster::NeedsLevel(catalog->level(), "A trigger"));
  wire::Trigger trigger;
  // Its table may have been deleted since, and its stream is still to be read.
  if (const wire::Trigger* old =
          cluster::FindTrigger(catalog->cluster(), request.table_name(), request.name())) {
    trigger = *old;
  } else {
    CO_ASSIGN_OR_RETURN(trigger, co_await AddTrigger(context, std::move(request)));
  }
  const TableId id{trigger.stream()};
  CO_ASSIGN_OR_RETURN(const Stream stream, co_await FindStream(context, id));
  v1::CreateTriggerResponse response;
  FillTrigger(trigger, stream, *response.mutable_trigger());
  co_return response;
}

Answer<v1::ListTriggersResponse> Run(Context context, v1::ListTriggersRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  v1::ListTriggersResponse response;
  std::vector<Answer<v1::TriggerDescription>> asks;
  uint64_t last = request.exclusive_start_trigger_id();
  for (const wire::Trigger& trigger : catalog->cluster().triggers()) {
    if (trigger.id() <= last ||
        !PermissionFor<v1::ListTriggersRequest>(context).Lists(trigger.table()))
      continue;
    if (!request.table_name().empty() && trigger.table() != request.table_name()) continue;
    if (asks.size() == kMaxTriggersListed) {
      response.set_last_evaluated_trigger_id(last);
      break;
    }
    last = trigger.id();
    asks.push_back(DescriptionOfTrigger(context, trigger));
  }
  std::vector<absl::StatusOr<v1::TriggerDescription>> found = co_await WhenAll(std::move(asks));
  for (absl::StatusOr<v1::TriggerDescription>& each : found) {
    // It has just gone, or its stream has.
    if (absl::IsNotFound(each.status())) continue;
    CO_ASSIGN_OR_RETURN(*response.add_triggers(), std::move(each));
  }
  co_return response;
}

Answer<v1::DeleteTriggerResponse> Run(Context context, v1::DeleteTriggerRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  const absl::Status absent = absl::NotFoundError(fmt::format(
      "The table {} has no trigger named {}", request.table_name(), item::Excerpt(request.name())));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  if (catalog->level() < cluster::kFeatureLevel) co_return absent;
  wire::CatalogChange change;
  change.mutable_delete_trigger()->set_table(request.table_name());
  change.mutable_delete_trigger()->set_name(request.name());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), request.request_id()));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return absent;
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return v1::DeleteTriggerResponse();
}

Answer<v1::LeaseShardsResponse> Run(Context context, v1::LeaseShardsRequest request) {
  if (request.copy_id() == 0) co_return Invalid("A copy's id cannot be zero");
  Constraints constraints;
  constraints.CheckLength("copy_name", request.copy_name(), 0, kMaxCopyNameBytes);
  constraints.CheckRange("release", request.release_size(), 0, kMaxLeasesReleased);
  CO_RETURN_IF_ERROR(constraints.status());
  CO_ASSIGN_OR_RETURN(const Stream stream, co_await StreamOfTrigger(context, request.table_name(),
                                                                    request.trigger_id()));
  wire::Request ask;
  wire::LeaseShards& lease = *ask.mutable_lease_shards();
  lease.set_trigger(request.trigger_id());
  lease.set_copy(request.copy_id());
  lease.set_copy_name(request.copy_name());
  *lease.mutable_release() = request.release();
  lease.set_leaving(request.leaving());
  CO_ASSIGN_OR_RETURN(const wire::TriggerState state,
                      co_await AskAboutTrigger(context, std::move(ask)));

  v1::LeaseShardsResponse response;
  response.set_lease_millis(cluster::kLeaseTime / 1ms);
  response.set_ended(state.ended());
  for (const wire::ShardLease& held : state.leases()) {
    v1::ShardLease& out = *response.add_leases();
    out.set_id(held.id());
    out.set_surplus(held.surplus());
    v1::Checkpoint& checkpoint = *out.mutable_checkpoint();
    checkpoint.set_shard_id(ShardIdOf(stream, {held.checkpoint().shard()}));
    checkpoint.set_position(held.checkpoint().position());
    checkpoint.set_error(held.checkpoint().error());
    checkpoint.set_records_given_up(held.checkpoint().records_given_up());
    checkpoint.set_gaps(held.checkpoint().gaps());
  }
  co_return response;
}

Answer<v1::SaveCheckpointResponse> Run(Context context, v1::SaveCheckpointRequest request) {
  const v1::Checkpoint& given = request.checkpoint();
  Constraints constraints;
  constraints.CheckLength("error", given.error(), 0, kMaxCheckpointErrorBytes);
  CO_RETURN_IF_ERROR(constraints.status());
  CO_ASSIGN_OR_RETURN(const Stream stream, co_await StreamOfTrigger(context, request.table_name(),
                                                                    request.trigger_id()));
  const std::optional<ShardNumber> shard = ShardNumberIn(stream, given.shard_id());
  if (!shard) co_return ShardNotFound();
  wire::Request ask;
  wire::SaveCheckpoint& save = *ask.mutable_save_checkpoint();
  save.set_trigger(request.trigger_id());
  save.set_lease(request.lease_id());
  wire::Checkpoint& checkpoint = *save.mutable_checkpoint();
  checkpoint.set_shard(shard->value);
  checkpoint.set_position(given.position());
  checkpoint.set_finished(given.finished());
  checkpoint.set_error(given.error());
  checkpoint.set_records_given_up(given.records_given_up());
  checkpoint.set_gaps(given.gaps());
  CO_RETURN_IF_ERROR((co_await AskAboutTrigger(context, std::move(ask))).status());
  co_return v1::SaveCheckpointResponse();
}

}  // namespace roundel::router
