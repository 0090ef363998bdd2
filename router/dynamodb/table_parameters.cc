#include "router/dynamodb/table_parameters.h"

#include <algorithm>
#include <array>
#include <map>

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

std::string ReadTableName(const Field& input) {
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
  const auto writes = provision["WriteCapacityUnits"].Required().Range(1).Integer();
  const auto reads = provision["ReadCapacityUnits"].Required().Range(1).Integer();
  const auto max_reads = ReadCeiling(ceilings, "MaxReadRequestUnits", title);
  const auto max_writes = ReadCeiling(ceilings, "MaxWriteRequestUnits", title);
  if (writes) rates.set_write_units(*writes);
  if (reads) rates.set_read_units(*reads);
  if (max_reads) rates.set_max_read_units(*max_reads);
  if (max_writes) rates.set_max_write_units(*max_writes);
  return rates;
}

RateChange ReadRates(const Field& owner, std::string_view title) {
  RateChange rates = ReadRates(owner["ProvisionedThroughput"], owner["OnDemandThroughput"], title);
  const Field warm = owner["WarmThroughput"];
  if (const auto units = ReadWarmUnits(warm["ReadUnitsPerSecond"]))
    rates.set_warm_read_units(*units);
  if (const auto units = ReadWarmUnits(warm["WriteUnitsPerSecond"]))
    rates.set_warm_write_units(*units);
  return rates;
}

absl::StatusOr<wire::Throughput> ThroughputOf(const RateChange& rates) {
  const bool provisioned = rates.has_read_units() && rates.has_write_units();
  if (provisioned && (rates.max_read_units() != 0 || rates.max_write_units() != 0)) {
    return InvalidParameter(
        "Max{}RequestUnits for OnDemandThroughput cannot be specified when table BillingMode is "
        "PROVISIONED.",
        rates.max_read_units() != 0 ? "Read" : "Write");
  }
  wire::Throughput throughput;
  throughput.set_provisioned(provisioned);
  throughput.set_read_units(provisioned ? rates.read_units() : rates.max_read_units());
  throughput.set_write_units(provisioned ? rates.write_units() : rates.max_write_units());
  return throughput;
}

wire::WarmThroughput WarmThroughputOf(const RateChange& rates) {
  wire::WarmThroughput warm;
  warm.set_read_units(rates.warm_read_units());
  warm.set_write_units(rates.warm_write_units());
  return warm;
}

void ReadTags(const Field& list, google::protobuf::RepeatedPtrField<wire::Tag>& out) {
  std::map<std::string, std::string> tags;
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
  AddTags(tags, out);
}

std::optional<wire::Stream::View> ReadStreamSpecification(const Field& specification,
                                                          bool new_table) {
  static constexpr auto kViews = std::to_array<Choice<wire::Stream::View>>(
      {{"OLD_IMAGE", wire::Stream::OLD_IMAGE},
       {"KEYS_ONLY", wire::Stream::KEYS_ONLY},
       {"NEW_AND_OLD_IMAGES", wire::Stream::NEW_AND_OLD_IMAGES},
       {"NEW_IMAGE", wire::Stream::NEW_IMAGE}});
  const std::optional<wire::Stream::View> view = specification["StreamViewType"].Enum(kViews);
  const bool enabled = specification["StreamEnabled"].Required().Boolean().value_or(false);
  if (enabled && !view) {
    specification.Refuse(item::InvalidParameter(
        new_table ? "Table is being created with a stream enabled, UpdateViewType is required"
                  : "If stream is being enabled then UpdateViewType is required"));
  } else if (!enabled && view) {
    specification.Refuse(item::InvalidParameter(
        new_table ? "Table is being created with a stream disabled, UpdateViewType should not be "
                    "specified"
                  : "If stream is being disabled, then UpdateViewType must not be specified"));
  }
  return view;
}

std::optional<wire::Encryption> ReadSseSpecification(const Field& specification) {
  static constexpr auto kTypes = std::to_array<Choice<bool>>({{"AES256", false}, {"KMS", true}});
  if (!specification) return std::nullopt;
  const std::optional<bool> is_kms = specification["SSEType"].Enum(kTypes);
  const std::optional<std::string> key = specification["KMSMasterKeyId"].Length(1).OwnedString();
  wire::Encryption encryption;
  encryption.set_required(
      specification["Enabled"].Boolean().value_or(is_kms.has_value() || key.has_value()));
  encryption.set_kms_key(key.value_or(""));
  if (is_kms.has_value() && !encryption.required()) {
    specification.Refuse(InvalidParameter("SSEType can not be specified if Enabled is false"));
  } else if (!is_kms.value_or(true)) {
    specification.Refuse(InvalidParameter("SSEType AES256 is not supported"));
  }
  return encryption;
}

bool RefuseAbsentFeatures(const Field& input) {
  return RefuseReplication(input["GlobalTableSettingsReplicationMode"]);
}

}  // namespace roundel::router::dynamodb
