#include "router/ops/tables/table_entry.h"

#include <absl/time/time.h>

#include <chrono>
#include <optional>

namespace roundel::router {
namespace {

static_assert(static_cast<int>(StreamView::kOldImage) == wire::Stream::OLD_IMAGE &&
              static_cast<int>(StreamStatus::kDisabling) == wire::Stream::DISABLING);

// These two take a table or a global index, and its entry.
template <typename Definition, typename Entry>
void WriteRates(const Definition& definition, Entry& entry) {
  wire::Throughput& rates = *entry.mutable_throughput();
  rates.set_provisioned(definition.throughput.provisioned);
  rates.set_read_units(definition.throughput.read_units);
  rates.set_write_units(definition.throughput.write_units);
  wire::WarmThroughput& warm = *entry.mutable_warm_throughput();
  warm.set_read_units(definition.warm_throughput.read_units);
  warm.set_write_units(definition.warm_throughput.write_units);
}

template <typename Entry, typename Definition>
void ReadRates(const Entry& entry, Definition& definition) {
  definition.throughput = {.provisioned = entry.throughput().provisioned(),
                           .read_units = entry.throughput().read_units(),
                           .write_units = entry.throughput().write_units()};
  definition.warm_throughput = {.read_units = entry.warm_throughput().read_units(),
                                .write_units = entry.warm_throughput().write_units()};
}

void WriteRateChange(const RateChange& change, wire::CatalogChange::Rates& out) {
  if (change.read_units) out.set_read_units(*change.read_units);
  if (change.write_units) out.set_write_units(*change.write_units);
  if (change.max_read_units) out.set_max_read_units(*change.max_read_units);
  if (change.max_write_units) out.set_max_write_units(*change.max_write_units);
  if (change.warm_read_units) out.set_warm_read_units(*change.warm_read_units);
  if (change.warm_write_units) out.set_warm_write_units(*change.warm_write_units);
}

void WriteIndex(const IndexDefinition& index, wire::Index& entry) {
  entry.set_name(index.name);
  entry.set_global(index.global);
  cluster::SetSchema(index.schema, entry);
  if (index.global) WriteRates(index, entry);
}

void WriteTags(const Tags& tags, google::protobuf::RepeatedPtrField<wire::Tag>& out) {
  for (const auto& [key, value] : tags) {
    wire::Tag& tag = *out.Add();
    tag.set_key(key);
    tag.set_value(value);
  }
}

IndexDescription DescriptionOfIndex(const cluster::Index& index) {
  IndexDescription out{.definition = {.name = index.entry.name(),
                                      .global = index.entry.global(),
                                      .schema = index.schema}};
  ReadRates(index.entry, out.definition);
  if (index.creating()) out.status = IndexDescription::Status::kCreating;
  if (index.deleting()) out.status = IndexDescription::Status::kDeleting;
  return out;
}

// Zero is never.
std::optional<WallTime> TimeOf(int64_t unix_millis) {
  if (unix_millis == 0) return std::nullopt;
  return WallTime(std::chrono::milliseconds(unix_millis));
}

}  // namespace

wire::Table ToWire(const TableDefinition& table) {
  wire::Table entry;
  entry.set_name(table.name);
  *entry.mutable_partition_key() = cluster::ToWire(table.key_schema.partition);
  if (table.key_schema.sort) *entry.mutable_sort_key() = cluster::ToWire(*table.key_schema.sort);
  WriteRates(table, entry);
  for (const IndexDefinition& index : table.indexes) WriteIndex(index, *entry.add_indexes());
  entry.set_deletion_protection(table.deletion_protection);
  WriteTags(table.tags, *entry.mutable_tags());
  entry.set_infrequent_access(table.infrequent_access);
  if (table.stream_view) {
    entry.add_streams()->set_view(static_cast<wire::Stream::View>(*table.stream_view));
  }
  return entry;
}

wire::CatalogChange::AlterTable ToWire(const UpdateTableRequest& request) {
  wire::CatalogChange::AlterTable change;
  change.set_table(request.table_name);
  if (request.provisioned) change.set_provisioned(*request.provisioned);
  WriteRateChange(request.rates, *change.mutable_rates());
  for (const IndexDefinition& index : request.add_indexes) {
    WriteIndex(index, *change.add_add_indexes());
  }
  for (const std::string& name : request.remove_indexes) change.add_remove_indexes(name);
  for (const IndexRateChange& index : request.index_rates) {
    wire::CatalogChange::AlterTable::IndexRates& out = *change.add_index_rates();
    out.set_index(index.index_name);
    WriteRateChange(index.rates, *out.mutable_rates());
  }
  if (request.deletion_protection) change.set_deletion_protection(*request.deletion_protection);
  if (request.infrequent_access) change.set_infrequent_access(*request.infrequent_access);
  WriteTags(request.add_tags, *change.mutable_add_tags());
  for (const std::string& key : request.remove_tags) change.add_remove_tags(key);
  if (request.enable_stream) {
    change.set_enable_stream(static_cast<wire::Stream::View>(*request.enable_stream));
  }
  change.set_disable_stream(request.disable_stream);
  return change;
}

TableDescription DescriptionOf(const cluster::Table& table, ClusterId cluster, WallTime now) {
  const wire::Table& entry = table.entry;
  TableDescription out{.definition = {.name = entry.name(),
                                      .key_schema = table.schema,
                                      .deletion_protection = entry.deletion_protection(),
                                      .infrequent_access = entry.infrequent_access()},
                       .cluster = cluster,
                       .id = table.id(),
                       .deleting = entry.deleting(),
                       .created = TimeOf(entry.created_unix_millis()).value_or(WallTime{}),
                       .on_demand_since = TimeOf(entry.on_demand_since_unix_millis()),
                       .last_increase = TimeOf(entry.last_increase_unix_millis()),
                       .last_decrease = TimeOf(entry.last_decrease_unix_millis())};
  ReadRates(entry, out.definition);
  for (const wire::Tag& tag : entry.tags()) out.definition.tags[tag.key()] = tag.value();
  for (const cluster::Index& index : table.indexes) {
    out.indexes.push_back(DescriptionOfIndex(index));
  }
  const WallTime midnight = std::chrono::floor<std::chrono::days>(now);
  if (out.last_decrease >= midnight) out.decreases_today = entry.decreases();
  if (const wire::Stream* stream = LatestStreamOf(table)) {
    out.latest_stream = SummaryOf(table, *stream);
  }
  out.time_to_live_attribute = entry.ttl_attribute();
  if (entry.has_restore()) {
    out.restore = {.backup_id = entry.restore().backup_name(),
                   .backed_up = TimeOf(entry.restore().backup_unix_millis()).value_or(WallTime{}),
                   .in_progress = table.restoring()};
  }
  return out;
}

const std::string& PublicNameOf(const cluster::Table& table) {
  return table.is_tombstone() ? table.entry.former_name() : table.entry.name();
}

const wire::Stream* LatestStreamOf(const cluster::Table& table) {
  const auto& streams = table.entry.streams();
  if (streams.empty() || streams.rbegin()->state() == wire::Stream::DELETING) return nullptr;
  return &*streams.rbegin();
}

StreamSummary SummaryOf(const cluster::Table& table, const wire::Stream& stream) {
  const absl::Time created = absl::FromUnixMillis(stream.created_unix_millis());
  return {.name = {PublicNameOf(table),
                   absl::FormatTime("%Y-%m-%dT%H:%M:%E3S", created, absl::UTCTimeZone())},
          .view = static_cast<StreamView>(stream.view()),
          .status = static_cast<StreamStatus>(stream.state()),
          .created = absl::ToChronoTime(created)};
}

}  // namespace roundel::router
