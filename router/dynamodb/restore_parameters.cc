#include "router/dynamodb/restore_parameters.h"

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "base/status.h"
#include "cluster/table.h"
#include "cluster/table_limits.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_parameters.h"

namespace roundel::router::dynamodb {
namespace {

// Well within what a WallTime holds.
constexpr double kLatestBoundSeconds = 9e9;

// These make sense only beside the source's own definition.
struct Overrides {
  std::optional<bool> provisioned;
  RateChange rates;
  IndexList global_indexes;
  IndexList local_indexes;
  IndexList vector_indexes;
};

bool NamesAnyRate(const RateChange& rates) {
  return rates.has_read_units() || rates.has_max_read_units() || rates.has_max_write_units();
}

absl::StatusOr<wire::Throughput> OverriddenThroughput(const Overrides& given,
                                                      const wire::Throughput& kept) {
  const bool provisioned = given.provisioned.value_or(kept.provisioned());
  if (!NamesAnyRate(given.rates) && provisioned == kept.provisioned()) return kept;
  if (provisioned && !NamesAnyRate(given.rates)) return cluster::NoProvision();
  if (!provisioned && given.rates.has_read_units()) return cluster::ProvisionOnDemand();
  ASSIGN_OR_RETURN(wire::Throughput rates, ThroughputOf(given.rates));
  if (rates.provisioned() != provisioned) return cluster::NoProvision();
  return rates;
}

// Equal for two indexes of the same kind, keys and projection.
std::string ShapeOf(const wire::Index& index) {
  wire::Index shape;
  shape.set_global(index.global());
  *shape.mutable_partition_key() = index.partition_key();
  *shape.mutable_sort_key() = index.sort_key();
  shape.set_projection(index.projection());
  if (index.has_vector()) {
    wire::Index::Vector& vector = *shape.mutable_vector() = index.vector();
    vector.clear_phased();
    vector.clear_added_unix_millis();
  }
  const auto& names = index.non_key_attributes();
  for (const std::string& name : std::multiset<std::string>(names.begin(), names.end())) {
    shape.add_non_key_attributes(name);
  }
  return shape.SerializeAsString();
}

// An override may give an index other rates, and nothing else.
absl::Status CheckIsOfSource(const IndexParameters& given, const wire::Table& source) {
  const auto kept = std::ranges::find(source.indexes(), given.name, &wire::Index::name);
  if (kept != source.indexes().end()) {
    AttributeDefinitions keys(kept->partition_key().begin(), kept->partition_key().end());
    keys.insert(keys.end(), kept->sort_key().begin(), kept->sort_key().end());
    keys.insert(keys.end(), kept->vector().filters().begin(), kept->vector().filters().end());
    const absl::StatusOr<wire::Index> asked = ResolveIndex(given, keys);
    if (asked.ok() && ShapeOf(*asked) == ShapeOf(*kept)) return absl::OkStatus();
  }
  return cluster::InvalidParameter(
      "Index {} does not match a secondary index of the backup, in its kind, keys and projection",
      given.name);
}

template <typename Kind>
absl::Status KeepIndexes(const IndexList& given, Kind is_of_kind, const wire::Table& source,
                         RestoreTarget& target) {
  if (!given) {
    for (const wire::Index& index : source.indexes()) {
      if (std::invoke(is_of_kind, index)) target.keep_indexes->push_back(index.name());
    }
    return absl::OkStatus();
  }
  for (const IndexParameters& index : *given) {
    RETURN_IF_ERROR(CheckIsOfSource(index, source));
    target.keep_indexes->push_back(index.name);
    if (!NamesAnyRate(index.rates)) continue;
    ASSIGN_OR_RETURN(target.index_throughputs[index.name], ThroughputOf(index.rates));
  }
  return absl::OkStatus();
}

absl::Status Override(const Overrides& given, const wire::Table& source, RestoreTarget& target) {
  ASSIGN_OR_RETURN(target.throughput, OverriddenThroughput(given, source.throughput()));
  target.keep_indexes.emplace();
  RETURN_IF_ERROR(KeepIndexes(given.global_indexes, &wire::Index::global, source, target));
  RETURN_IF_ERROR(KeepIndexes(given.vector_indexes, &wire::Index::has_vector, source, target));
  return KeepIndexes(given.local_indexes, cluster::IsLocal, source, target);
}

}  // namespace

std::optional<WallTime> ReadTime(const Field& field) {
  const std::optional<double> seconds = field.Double();
  if (!seconds) return std::nullopt;
  // Rounded, since a time that was listed to the millisecond must bound its own backup exactly.
  const std::chrono::duration<double> time(std::clamp(*seconds, 0.0, kLatestBoundSeconds));
  return WallTime(std::chrono::round<std::chrono::microseconds>(time));
}

RestoreTarget ReadRestoreTarget(const Field& input) {
  // It cannot be an ARN, which leaves the constraints of an index's name.
  RestoreTarget target{input["TargetTableName"].Required().IndexName().value_or("")};
  Overrides given{
      .provisioned = ReadBillingMode(input["BillingModeOverride"]),
      .rates = ReadRates(input["ProvisionedThroughputOverride"],
                         input["OnDemandThroughputOverride"], "table"),
      .global_indexes = ReadIndexList(input["GlobalSecondaryIndexOverride"], /*global=*/true),
      .local_indexes = ReadIndexList(input["LocalSecondaryIndexOverride"], /*global=*/false),
      .vector_indexes = ReadVectorIndexList(input["VectorIndexOverride"])};
  target.encryption = ReadSseSpecification(input["SSESpecificationOverride"]);
  target.adapt = std::bind_front(Override, std::move(given));
  return target;
}

}  // namespace roundel::router::dynamodb
