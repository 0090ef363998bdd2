#include "node/catalog/stream_change.h"

#include <algorithm>

#include "base/status.h"

namespace roundel::node {
namespace {

constexpr int kMaxStreamsPerTable = 100;
// So that a test suite that makes and deletes tables all day does not fill the catalog.
constexpr int64_t kMaxDeletedTablesWithStreams = 1000;

int64_t UnixMillisAt(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

void Enter(wire::Stream::State state, wire::Stream& stream, CatalogEdit& edit) {
  stream.set_state(state);
  stream.set_since(edit.version());
  edit.RaiseFence();
}

// Only the last can be.
wire::Stream* OpenStream(wire::Table& table) {
  if (table.streams().empty() || table.streams().rbegin()->until() != 0) return nullptr;
  return &*table.mutable_streams()->rbegin();
}

}  // namespace

void StartStream(WallTime now, wire::Table& table, CatalogEdit& edit) {
  for (wire::Stream& stream : *table.mutable_streams()) {
    stream.set_id(edit.NewId());
    stream.set_created_unix_millis(UnixMillisAt(now));
  }
}

absl::Status AlterStream(const wire::CatalogChange::AlterTable& change, WallTime now,
                         wire::Table& table, CatalogEdit& edit) {
  wire::Stream* open = OpenStream(table);
  if (change.disable_stream()) {
    if (open == nullptr)
      return Invalid("Table has no stream to disable: TableName: {}", table.name());
    Enter(wire::Stream::DISABLING, *open, edit);
    open->set_until(edit.version());
    open->set_disabled_unix_millis(UnixMillisAt(now));
  } else if (change.has_enable_stream()) {
    if (open != nullptr) {
      return Invalid("Table already has an enabled stream: TableName: {}", table.name());
    }
    if (table.streams_size() >= kMaxStreamsPerTable) {
      return absl::ResourceExhaustedError(fmt::format(
          "Subscriber limit exceeded: A table keeps at most {} streams", kMaxStreamsPerTable));
    }
    // Its time is its label, which must differ from the last one's.
    const int64_t last =
        table.streams().empty() ? 0 : table.streams().rbegin()->created_unix_millis();
    wire::Stream& stream = *table.add_streams();
    stream.set_id(edit.NewId());
    stream.set_view(change.enable_stream());
    stream.set_created_unix_millis(std::max(UnixMillisAt(now), last + 1));
    Enter(wire::Stream::ENABLING, stream, edit);
  }
  return absl::OkStatus();
}

absl::Status AlterTimeToLive(const wire::CatalogChange::AlterTable& change, wire::Table& table,
                             CatalogEdit& edit) {
  if (!change.has_time_to_live()) return absl::OkStatus();
  const bool enable = change.time_to_live().enabled();
  const std::string& attribute = change.time_to_live().attribute();
  if (!table.ttl_attribute().empty() && attribute != table.ttl_attribute()) {
    return Invalid("TimeToLive is active on a different AttributeName: current AttributeName is {}",
                   table.ttl_attribute());
  }
  if (enable != table.ttl_attribute().empty()) {
    return Invalid("TimeToLive is already {}", enable ? "enabled" : "disabled");
  }
  table.set_ttl_attribute(enable ? attribute : "");
  table.set_ttl_since(edit.version());
  edit.RaiseFence();
  return absl::OkStatus();
}

bool SettleStreams(uint64_t fenced, wire::Table& table) {
  auto& streams = *table.mutable_streams();
  bool changed = false;
  for (auto stream = streams.begin(); stream != streams.end();) {
    const bool done = cluster::IsChanging(*stream) && stream->since() <= fenced;
    changed |= done;
    if (done && stream->state() == wire::Stream::DELETING) {
      stream = streams.erase(stream);
      continue;
    }
    if (done)
      stream->set_state(stream->until() == 0 ? wire::Stream::ENABLED : wire::Stream::DISABLED);
    ++stream;
  }
  return changed;
}

void NameSuccessorStreams(const wire::Table& table, WallTime now, CatalogEdit& edit) {
  if (table.streams().empty()) return;
  wire::Table tombstone;
  tombstone.set_id(edit.NewId());
  tombstone.set_name(fmt::format("{}/{}", table.name(), table.id()));
  tombstone.set_former_name(table.name());
  *tombstone.mutable_partition_key() = table.partition_key();
  if (table.has_sort_key()) *tombstone.mutable_sort_key() = table.sort_key();
  *tombstone.mutable_streams() = table.streams();
  if (wire::Stream* open = OpenStream(tombstone)) {
    open->set_state(wire::Stream::DISABLED);
    open->set_until(table.version());
    open->set_disabled_unix_millis(UnixMillisAt(now));
  }
  edit.PutTable(tombstone);
}

void RetireStreams(const cluster::Catalog& catalog, WallTime now, Leadership& leadership) {
  std::vector<uint64_t> tombstones;
  for (const cluster::Table* table : catalog.streamed_tables()) {
    if (table->is_tombstone()) tombstones.push_back(table->id().value);
  }
  std::ranges::sort(tombstones, std::greater());
  const uint64_t evict_through = std::ssize(tombstones) > kMaxDeletedTablesWithStreams
                                     ? tombstones[kMaxDeletedTablesWithStreams]
                                     : 0;
  const int64_t cutoff = UnixMillisAt(now - catalog.stream_retention());

  for (const cluster::Table* known : catalog.streamed_tables()) {
    const bool evicted = known->is_tombstone() && known->id().value <= evict_through;
    const auto spent = [&](const wire::Stream& stream) {
      return stream.state() == wire::Stream::DISABLED &&
             (evicted || stream.disabled_unix_millis() < cutoff);
    };
    if (std::ranges::none_of(known->entry.streams(), spent)) continue;
    CatalogEdit edit(leadership);
    std::optional<wire::Table> table = edit.FindTable(known->entry.name());
    if (!table || table->deleting() || std::ranges::none_of(table->streams(), spent)) continue;
    for (wire::Stream& stream : *table->mutable_streams()) {
      if (spent(stream)) Enter(wire::Stream::DELETING, stream, edit);
    }
    edit.PutTable(*table);
    leadership.Propose(std::move(edit).Finish(), nullptr);
  }
}

}  // namespace roundel::node
