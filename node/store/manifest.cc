#include "node/store/manifest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "base/bytes.h"
#include "node/store/log_format.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

// The fields that RocksDB writes with our options. Each follows its tag.
enum Tag : uint16_t {
  kComparatorTag = 1,
  kLogNumberTag = 2,
  kNextFileTag = 3,
  kLastSequenceTag = 4,
  kCompactCursorTag = 5,
  kDeletedFileTag = 6,
  kPreviousLogTag = 9,
  kOldestKeptLogTag = 10,
  kNewFileTag = 103,
  kFamilyTag = 200,
  kAddFamilyTag = 201,
  kMaxFamilyTag = 203,
  // A field with this bit is sized, and may be skipped.
  kOptionalTagBit = 1 << 13,
};
// A new file has fields of its own, all sized.
constexpr uint64_t kEndOfFileFields = 1;
constexpr uint64_t kRequiredFileFieldBit = 1 << 6;

struct Edit {
  uint64_t family = 0;
  // The family's writes in earlier logs are all flushed.
  uint64_t log_number = 0;
  // So are all families', even those that have had nothing to flush.
  uint64_t oldest_kept_log = 0;
  uint64_t last_sequence = 0;
  // False for those at the start of a file, which only together give the state.
  bool is_change = false;
};

void ReadNewFile(ByteReader& reader) {
  for (int field = 0; field < 3; ++field) reader.Varint();  // Its level, number and size.
  for (int field = 0; field < 2; ++field) reader.Sized();   // Its least and greatest key.
  for (int field = 0; field < 2; ++field) reader.Varint();  // The same of sequence numbers.
  for (uint64_t tag = reader.Varint(); reader.ok() && tag != kEndOfFileFields;
       tag = reader.Varint()) {
    if ((tag & kRequiredFileFieldBit) != 0) reader.Fail();
    reader.Sized();
  }
}

// Its checksum was good, so what cannot be parsed is of a later RocksDB.
absl::StatusOr<Edit> ParseEdit(std::string_view record) {
  Edit edit;
  for (ByteReader reader(record); !reader.at_end();) {
    const uint64_t tag = reader.Varint();
    switch (tag) {
      case kFamilyTag:
        edit.family = reader.Varint();
        break;
      case kLogNumberTag:
        edit.log_number = reader.Varint();
        break;
      case kOldestKeptLogTag:
        edit.oldest_kept_log = reader.Varint();
        break;
      case kLastSequenceTag:
        edit.last_sequence = reader.Varint();
        break;
      case kNextFileTag:
        edit.is_change = true;
        reader.Varint();
        break;
      case kNewFileTag:
        ReadNewFile(reader);
        break;
      case kDeletedFileTag:
        reader.Varint();
        [[fallthrough]];
      case kPreviousLogTag:
      case kMaxFamilyTag:
        reader.Varint();
        break;
      case kCompactCursorTag:
        reader.Varint();
        [[fallthrough]];
      case kComparatorTag:
      case kAddFamilyTag:
        reader.Sized();
        break;
      default:
        if ((tag & kOptionalTagBit) == 0) reader.Fail();
        reader.Sized();
    }
    if (!reader.ok()) return Unsupported(fmt::format("field {} of its MANIFEST", tag));
  }
  return edit;
}

absl::StatusOr<std::string> CurrentManifestName(rocksdb::Env& env, const std::string& folder) {
  std::string text;
  RETURN_IF_ERROR(FromRead(rocksdb::ReadFileToString(&env, folder + "/CURRENT", &text)));
  absl::string_view number = text;
  if (!absl::ConsumePrefix(&number, "MANIFEST-") || !absl::ConsumeSuffix(&number, "\n") ||
      !std::ranges::all_of(number, absl::ascii_isdigit)) {
    return Damaged("its CURRENT file is garbled");
  }
  text.pop_back();
  return text;
}

}  // namespace

absl::StatusOr<Manifest> ReadManifest(rocksdb::Env& env, const std::string& folder) {
  Manifest manifest;
  std::map<uint64_t, uint64_t> log_of_family;
  bool has_change = false;
  const auto apply = [&](std::string_view record) -> absl::Status {
    ASSIGN_OR_RETURN(const Edit edit, ParseEdit(record));
    log_of_family[edit.family] = std::max(log_of_family[edit.family], edit.log_number);
    manifest.first_log = std::max(manifest.first_log, edit.oldest_kept_log);
    manifest.last_flushed = std::max(manifest.last_flushed, edit.last_sequence);
    if (!edit.is_change) return absl::OkStatus();
    has_change = true;
    const auto [least, most] = std::ranges::minmax(std::views::values(log_of_family));
    manifest.first_log = std::max(manifest.first_log, least);
    // The families are flushed up to one and the same log.
    if (most <= manifest.first_log) manifest.all_flushed = manifest.last_flushed;
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const std::string name, CurrentManifestName(env, folder));
  ASSIGN_OR_RETURN(const LogEnd end, ReadRecords(env, folder + "/" + name, apply));
  if (end == LogEnd::kGarbled || !has_change) return Damaged("its " + name + " is garbled");
  manifest.families = log_of_family.size();
  return manifest;
}

}  // namespace roundel::store
