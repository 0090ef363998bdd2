#include "cli/table_syntax.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <span>
#include <utility>
#include <vector>

namespace roundel::cli {
namespace {

absl::StatusOr<v1::KeyAttribute> ParseTypedKey(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) {
    return Invalid("give the key a type: {0}:S (string), {0}:N (number) or {0}:B (binary)", text);
  }
  const auto types = Choice<v1::KeyType>(
      "", {{"S", v1::KEY_TYPE_STRING}, {"N", v1::KEY_TYPE_NUMBER}, {"B", v1::KEY_TYPE_BINARY}});
  v1::KeyAttribute key;
  ASSIGN_OR_RETURN(*key.mutable_name(), Text("").parse(text.substr(0, colon)));
  ASSIGN_OR_RETURN(const v1::KeyType type, types.parse(text.substr(colon + 1)));
  key.set_type(type);
  return key;
}

absl::Status ParseVectorAttribute(std::string_view text, v1::VectorOptions& vector) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) {
    return Invalid("give the vector its dimensions, as in vector={}:768", text);
  }
  vector.set_attribute(std::string(text.substr(0, colon)));
  ASSIGN_OR_RETURN(const uint32_t dimensions, Integer<uint32_t>(1).parse(text.substr(colon + 1)));
  vector.set_dimensions(dimensions);
  return absl::OkStatus();
}

Syntax<v1::VectorDistance> Distances() {
  std::vector<std::pair<std::string, v1::VectorDistance>> choices;
  for (int number = v1::VECTOR_DISTANCE_COSINE; number <= v1::VectorDistance_MAX; ++number) {
    const auto distance = static_cast<v1::VectorDistance>(number);
    choices.emplace_back(DistanceToText(distance), distance);
  }
  return Choice("", std::move(choices));
}

absl::Status ParseIndexOption(const std::string& option, IndexSpec& spec) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(option, absl::MaxSplits('=', 1));
  const auto& [word, value] = parts;
  if (word == "hash") {
    ASSIGN_OR_RETURN(*spec.index.add_partition_key(), ParseTypedKey(value));
  } else if (word == "range") {
    ASSIGN_OR_RETURN(*spec.index.add_sort_key(), ParseTypedKey(value));
  } else if (word == "vector") {
    RETURN_IF_ERROR(ParseVectorAttribute(value, *spec.index.mutable_vector()));
  } else if (word == "distance") {
    ASSIGN_OR_RETURN(const v1::VectorDistance distance, Distances().parse(value));
    spec.index.mutable_vector()->set_distance(distance);
  } else if (word == "filter") {
    ASSIGN_OR_RETURN(*spec.index.mutable_vector()->add_filters(), ParseTypedKey(value));
  } else if (word == "include") {
    spec.index.add_non_key_attributes(value);
  } else if (option == "keys-only") {
    spec.index.set_projection(v1::PROJECTION_TYPE_KEYS_ONLY);
  } else if (word == "read-units") {
    ASSIGN_OR_RETURN(spec.rates.read_units, Integer<uint64_t>().parse(value));
  } else if (word == "write-units") {
    ASSIGN_OR_RETURN(spec.rates.write_units, Integer<uint64_t>().parse(value));
  } else {
    return Invalid(
        "'{}' is not one of hash=, range=, keys-only, include=, read-units=, write-units=, "
        "vector=, distance=, filter=",
        option);
  }
  return absl::OkStatus();
}

absl::StatusOr<IndexSpec> ParseIndexSpec(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string whole, Text("").parse(text));
  const std::vector<std::string> parts = absl::StrSplit(whole, ',');
  if (absl::StrContains(parts.front(), '=')) return Invalid("begin with the index's name");
  IndexSpec spec;
  spec.index.set_index_name(parts.front());
  for (const std::string& option : std::span(parts).subspan(1)) {
    RETURN_IF_ERROR(ParseIndexOption(option, spec));
  }
  if (!spec.index.non_key_attributes().empty()) {
    if (spec.index.projection() == v1::PROJECTION_TYPE_KEYS_ONLY) {
      return Invalid("give keys-only or include=, and not both");
    }
    spec.index.set_projection(v1::PROJECTION_TYPE_INCLUDE);
  }
  if (spec.index.has_vector()) {
    v1::VectorOptions& vector = *spec.index.mutable_vector();
    if (vector.dimensions() == 0) return Invalid("distance= and filter= need vector=");
    if (vector.distance() == v1::VECTOR_DISTANCE_UNSPECIFIED) {
      vector.set_distance(v1::VECTOR_DISTANCE_COSINE);
    }
  }
  return spec;
}

absl::StatusOr<IndexRates> ParseIndexRates(std::string_view text) {
  ASSIGN_OR_RETURN(const IndexSpec spec, ParseIndexSpec(text));
  if (!spec.rates.any() || !spec.index.partition_key().empty() || !spec.index.sort_key().empty() ||
      spec.index.projection() != v1::PROJECTION_TYPE_ALL || spec.index.has_vector()) {
    return Invalid("give the index's name and only its rates, as in NAME,write-units=50");
  }
  return IndexRates{spec.index.index_name(), spec.rates};
}

}  // namespace

Syntax<v1::KeyAttribute> TypedKey() { return {"NAME:TYPE", ParseTypedKey}; }

Syntax<IndexSpec> IndexSpecs() { return {"INDEX", ParseIndexSpec}; }

Syntax<IndexSpec> VectorIndexSpecs() {
  return {"INDEX", [](std::string_view text) -> absl::StatusOr<IndexSpec> {
            ASSIGN_OR_RETURN(IndexSpec spec, ParseIndexSpec(text));
            if (!spec.index.has_vector()) return Invalid("give vector=ATTRIBUTE:DIMENSIONS");
            return spec;
          }};
}

Syntax<IndexRates> IndexRateChanges() { return {"RATES", ParseIndexRates}; }

v1::Throughput Rates::Over(const v1::Throughput& current, v1::BillingMode mode) const {
  v1::Throughput wanted = current.billing_mode() == mode ? current : v1::Throughput();
  wanted.set_billing_mode(mode);
  if (read_units) wanted.set_read_units(*read_units);
  if (write_units) wanted.set_write_units(*write_units);
  return wanted;
}

v1::Index IndexSpec::ToIndex(v1::IndexKind kind, v1::BillingMode mode) const {
  v1::Index result = index;
  result.set_kind(index.has_vector() ? v1::INDEX_KIND_VECTOR : kind);
  if (rates.any()) *result.mutable_throughput() = rates.Over({}, mode);
  return result;
}

const char* DistanceToText(v1::VectorDistance distance) {
  if (distance == v1::VECTOR_DISTANCE_EUCLIDEAN) return "euclidean";
  return distance == v1::VECTOR_DISTANCE_DOT_PRODUCT ? "dot-product" : "cosine";
}

Syntax<v1::StreamView> StreamViews() {
  std::vector<std::pair<std::string, v1::StreamView>> choices;
  for (int number = v1::StreamView_MIN; number <= v1::StreamView_MAX; ++number) {
    const auto view = static_cast<v1::StreamView>(number);
    choices.emplace_back(StreamViewToText(view), view);
  }
  return Choice("VIEW", std::move(choices));
}

const char* StreamViewToText(v1::StreamView view) {
  switch (view) {
    case v1::STREAM_VIEW_KEYS_ONLY:
      return "keys-only";
    case v1::STREAM_VIEW_NEW_IMAGE:
      return "new";
    case v1::STREAM_VIEW_OLD_IMAGE:
      return "old";
    case v1::STREAM_VIEW_NEW_AND_OLD_IMAGES:
      return "new-and-old";
    default:
      return "off";
  }
}

}  // namespace roundel::cli
