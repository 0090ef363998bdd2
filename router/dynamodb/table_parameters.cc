#include "router/dynamodb/table_parameters.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/messages.h"
#include "router/dynamodb/errors.h"

namespace roundel::router::dynamodb {
namespace {

using cluster::InvalidParameter;

constexpr int64_t kNoCeiling = -1;

std::optional<uint64_t> ReadCeiling(const Field& ceilings, std::string_view member,
                                    std::string_view title) {
  const std::optional<int64_t> units = ceilings[member].Integer();
  if (units == kNoCeiling) return 0;
  if (!units || *units > 0) return units;
  ceilings.Refuse(InvalidParameter(
      "Requested {} for OnDemandThroughput for {} is outside of valid range", member, title));
  return std::nullopt;
}

// Zero would mean the default, so what is below one becomes one, for the catalog to find too low.
std::optional<uint64_t> ReadWarmUnits(const Field& field) {
  const std::optional<int64_t> units = field.Integer();
  if (!units) return std::nullopt;
  return std::max<int64_t>(*units, 1);
}

bool RefuseReplication(const Field& mode) {
  static constexpr auto kModes = std::to_array<Choice<bool>>(
      {{"ENABLED", true}, {"DISABLED", false}, {"ENABLED_WITH_OVERRIDES", true}});
  if (mode.Enum(kModes).value_or(false)) mode.Unsupported();
  return static_cast<bool>(mode);
}

}  // namespace

std::string SubjectTable(const Field& input) {
  const Field field = input["TableName"];
  if (!field) {
    input.Refuse(
        Invalid("The parameter 'TableName' is required but was not present in the request"));
  }
  std::string name = field.TableName();
  input.StopIfBroken();
  return name;
}

std::optional<bool> ReadBillingMode(const Field& mode) {
  static constexpr auto kModes =
      std::to_array<Choice<bool>>({{"PROVISIONED", true}, {"PAY_PER_REQUEST", false}});
  return mode.Enum(kModes);
}

std::optional<bool> ReadInfrequentAccess(const Field& input) {
  const std::optional<std::string_view> name = input["TableClass"].String();
  if (!name) return std::nullopt;
  const bool infrequent = name == "STANDARD_INFREQUENT_ACCESS";
  if (!infrequent && name != "STANDARD") {
    input.Refuse(Invalid(
        "Invalid table-class parameter provided. Please try again with a valid table-class value: "
        "[STANDARD, STANDARD_INFREQUENT_ACCESS]."));
  }
  return infrequent;
}

RateChange ReadRates(const Field& provision, const Field& ceilings, std::string_view title) {
  RateChange rates;
  rates.write_units = provision["WriteCapacityUnits"].Required().Range(1).Integer();
  rates.read_units = provision["ReadCapacityUnits"].Required().Range(1).Integer();
  rates.max_read_units = ReadCeiling(ceilings, "MaxReadRequestUnits", title);
  rates.max_write_units = ReadCeiling(ceilings, "MaxWriteRequestUnits", title);
  return rates;
}

RateChange ReadRates(const Field& owner, std::string_view title) {
  RateChange rates = ReadRates(owner["ProvisionedThroughput"], owner["OnDemandThroughput"], title);
  const Field warm = owner["WarmThroughput"];
  rates.warm_read_units = ReadWarmUnits(warm["ReadUnitsPerSecond"]);
  rates.warm_write_units = ReadWarmUnits(warm["WriteUnitsPerSecond"]);
  return rates;
}

absl::StatusOr<Throughput> ThroughputOf(const RateChange& rates) {
  const Throughput ceilings{.read_units = rates.max_read_units.value_or(0),
                            .write_units = rates.max_write_units.value_or(0)};
  if (!rates.read_units || !rates.write_units) return ceilings;
  if (ceilings.read_units != 0 || ceilings.write_units != 0) {
    return InvalidParameter(
        "Max{}RequestUnits for OnDemandThroughput cannot be specified when table BillingMode is "
        "PROVISIONED.",
        ceilings.read_units != 0 ? "Read" : "Write");
  }
  return Throughput{
      .provisioned = true, .read_units = *rates.read_units, .write_units = *rates.write_units};
}

WarmThroughput WarmThroughputOf(const RateChange& rates) {
  return {.read_units = rates.warm_read_units.value_or(0),
          .write_units = rates.warm_write_units.value_or(0)};
}

Tags ReadTags(const Field& list) {
  Tags tags;
  for (const Field& tag : list.List()) {
    const std::optional<std::string_view> key = tag["Key"].String();
    const std::optional<std::string_view> value = tag["Value"].String();
    if (!key) {
      list.Refuse(Invalid("The Tag Key provided is invalid, Key: null"));
    } else if (!value) {
      list.Refuse(Invalid("The Tag Value provided is invalid, Value: null"));
    } else if (!tags.emplace(*key, *value).second) {
      list.Refuse(Invalid("Duplicate Tag Keys provided as input: Duplicate Tag Key found {}",
                          item::Excerpt(*key)));
    }
  }
  return tags;
}

bool RefuseEncryption(const Field& encryption) {
  static constexpr auto kTypes = std::to_array<std::string_view>({"AES256", "KMS"});
  const bool has_type = encryption["SSEType"].OneOf(kTypes).has_value();
  const bool has_key = encryption["KMSMasterKeyId"].Length(1).String().has_value();
  if (encryption["Enabled"].Boolean().value_or(has_type || has_key)) {
    encryption.Refuse(NotSupported("Encryption with a KMS key (SSESpecification)"));
  } else if (has_type || has_key) {
    encryption.Refuse(InvalidParameter("{} can not be specified if Enabled is false",
                                       has_type ? "SSEType" : "KMSMasterKeyId"));
  }
  return static_cast<bool>(encryption);
}

bool RefuseAbsentFeatures(const Field& input) {
  const bool encryption = RefuseEncryption(input["SSESpecification"]);
  const bool replication = RefuseReplication(input["GlobalTableSettingsReplicationMode"]);
  return encryption || replication;
}

}  // namespace roundel::router::dynamodb
