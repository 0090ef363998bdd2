#include "transfer/copy_state.h"

#include <absl/strings/escaping.h>

#include "base/status.h"
#include "router/dynamodb/reader.h"
#include "router/dynamodb/writer.h"

namespace roundel::transfer {
namespace {

constexpr int64_t kCopyStateFormat = 1;

}  // namespace

absl::StatusOr<CopyState> CopyState::FromJson(std::string_view json) {
  using router::dynamodb::Field;
  const auto text = [](const Field& field) { return field.Required().OwnedString().value_or(""); };
  const auto truth = [](const Field& field) { return field.Required().Boolean().value_or(false); };

  const router::dynamodb::Reader reader(json);
  const Field& root = reader.root();
  if (root["Format"].Integer().value_or(0) > kCopyStateFormat) {
    return Invalid("it was written by a later release");
  }
  root["Format"].Required().Range(kCopyStateFormat);
  CopyState state{.began_empty = truth(root["BeganEmpty"]), .stream_arn = text(root["StreamArn"])};
  state.scanned = root["Scanned"].Required().Range(0).Integer().value_or(0);
  for (const Field& segment : root["Segments"].Required().Length(1).List()) {
    state.segments.push_back({segment["LastKey"].Required().Item(), truth(segment["Done"])});
  }
  for (const Field& shard : root["Shards"].Required().List()) {
    state.frontier[text(shard["Id"])] = {text(shard["Sequence"]), truth(shard["After"]),
                                         truth(shard["Ended"])};
  }
  for (const Field& index : root["RemovedIndexes"].Required().List()) {
    state.removed_indexes[text(index["Name"])] = index["Index"].Required().Bytes().value_or("");
  }
  if (!reader.status().ok()) return Invalid("it is damaged");
  return state;
}

std::string CopyState::ToJson() const {
  router::dynamodb::Writer out;
  out.Key("Format").Integer(kCopyStateFormat).Key("BeganEmpty").Boolean(began_empty);
  out.Key("Scanned").Count(scanned).Key("Segments").BeginArray();
  for (const Segment& segment : segments) {
    out.BeginObject().Key("LastKey").Item(segment.last_key);
    out.Key("Done").Boolean(segment.done).EndObject();
  }
  out.EndArray().Key("StreamArn").String(stream_arn).Key("Shards").BeginArray();
  for (const auto& [id, position] : frontier) {
    out.BeginObject().Key("Id").String(id).Key("Sequence").String(position.sequence);
    out.Key("After").Boolean(position.after).Key("Ended").Boolean(position.ended).EndObject();
  }
  out.EndArray().Key("RemovedIndexes").BeginArray();
  for (const auto& [name, index] : removed_indexes) {
    out.BeginObject().Key("Name").String(name);
    out.Key("Index").String(absl::Base64Escape(index)).EndObject();
  }
  out.EndArray();
  return std::move(out).Finish();
}

}  // namespace roundel::transfer
