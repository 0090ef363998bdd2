#include "router/dynamodb/stream_parameters.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "router/dynamodb/table_description.h"

namespace roundel::router::dynamodb {
namespace {

constexpr std::string_view kStreamInArn = "/stream/";
constexpr size_t kSequenceDigits = 21;

constexpr auto kStreamViews =
    std::to_array<Choice<StreamView>>({{"OLD_IMAGE", StreamView::kOldImage},
                                       {"KEYS_ONLY", StreamView::kKeysOnly},
                                       {"NEW_AND_OLD_IMAGES", StreamView::kNewAndOldImages},
                                       {"NEW_IMAGE", StreamView::kNewImage}});

}  // namespace

std::string ArnOf(const StreamName& stream) {
  return fmt::format("arn:aws:dynamodb:{}:{}:table/{}{}{}", kRegion, kAccount, stream.table_name,
                     kStreamInArn, stream.label);
}

std::optional<StreamName> ReadStreamArn(const Field& field) {
  const std::optional<std::string_view> arn = field.Length(37, 1024).String();
  if (!arn) return std::nullopt;
  constexpr std::string_view kTableInArn = ":table/";
  const size_t table = arn->find(kTableInArn);
  if (arn->starts_with("arn:") && table != std::string_view::npos) {
    const std::string_view path = arn->substr(table + kTableInArn.size());
    const size_t end = path.find(kStreamInArn);
    if (end != std::string_view::npos && end + kStreamInArn.size() < path.size()) {
      return StreamName{std::string(path.substr(0, end)),
                        std::string(path.substr(end + kStreamInArn.size()))};
    }
  }
  field.Refuse(Invalid("Invalid StreamArn"));
  return std::nullopt;
}

std::string SequenceNumberText(uint64_t sequence) {
  return fmt::format("1{:0{}}", sequence, kSequenceDigits - 1);
}

std::optional<uint64_t> ReadSequenceNumber(const Field& field) {
  const std::optional<std::string_view> text = field.Length(kSequenceDigits, 40).String();
  if (!text) return std::nullopt;
  uint64_t sequence = 0;
  if (!text->empty()) std::from_chars(text->data() + 1, text->data() + text->size(), sequence);
  if (SequenceNumberText(sequence) != *text) {
    field.Refuse(Invalid("Invalid SequenceNumber for the shard"));
  }
  return sequence;
}

std::string_view NameOfView(StreamView view) {
  return std::ranges::find(kStreamViews, view, &Choice<StreamView>::value)->name;
}

std::optional<StreamView> ReadStreamSpecification(const Field& specification) {
  const std::optional<StreamView> view = specification["StreamViewType"].Enum(kStreamViews);
  const bool enabled = specification["StreamEnabled"].Required().Boolean().value_or(false);
  if (enabled && !view) {
    specification.Refuse(
        cluster::InvalidParameter("StreamViewType must be specified when StreamEnabled is true"));
  } else if (!enabled && view) {
    specification.Refuse(cluster::InvalidParameter(
        "StreamViewType cannot be specified when StreamEnabled is false"));
  }
  return view;
}

void WriteLatestStream(Writer& out, const StreamSummary& stream) {
  if (stream.status == StreamStatus::kEnabled || stream.status == StreamStatus::kEnabling) {
    out.Key("StreamSpecification").BeginObject().Key("StreamEnabled").Boolean(true);
    out.Key("StreamViewType").String(NameOfView(stream.view)).EndObject();
  }
  out.Key("LatestStreamLabel").String(stream.name.label);
  out.Key("LatestStreamArn").String(ArnOf(stream.name));
}

}  // namespace roundel::router::dynamodb
