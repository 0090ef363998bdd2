#include "node/store/log_format.h"

#include <rocksdb/env.h>

#include <memory>
#include <optional>
#include <vector>

#include "node/store/fast_crc.h"
#include "node/store/little_endian.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

constexpr size_t kLogBlockBytes = 32 << 10;
// Places in a header. The checksum is first, and covers all from the part on.
constexpr size_t kLengthAt = 4;
constexpr size_t kPartAt = 6;

enum Part : uint8_t { kWholePart = 1, kFirstPart, kMiddlePart, kLastPart };

bool IsZeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

// With its header, which `bytes` begins with.
size_t FragmentBytes(std::string_view bytes) {
  return kFragmentHeaderBytes + LoadLittle<uint16_t>(bytes, kLengthAt);
}

// Puts records together from a file's blocks.
class RecordJoiner {
 public:
  explicit RecordJoiner(absl::FunctionRef<absl::Status(std::string_view)> visit) : visit_(visit) {}

  // Gives the end of the file, once that is known.
  absl::StatusOr<std::optional<LogEnd>> Take(std::string_view block) {
    const bool is_last = block.size() < kLogBlockBytes;
    while (block.size() >= kFragmentHeaderBytes && !met_zeros_) {
      met_zeros_ = IsZeros(block.substr(0, kFragmentHeaderBytes));
      if (met_zeros_) break;
      const size_t size = FragmentBytes(block);
      if (size > block.size()) return is_last ? LogEnd::kUnwritten : LogEnd::kGarbled;
      const std::string_view covered = block.substr(kPartAt, size - kPartAt);
      if (StoredCrc(covered) != LoadLittle<uint32_t>(block, 0)) return LogEnd::kGarbled;
      const auto part = static_cast<uint8_t>(covered.front());
      if (part > kLastPart) return Unsupported(fmt::format("a log record of type {}", part));
      if (within_record_ != (part >= kMiddlePart)) return LogEnd::kGarbled;
      RETURN_IF_ERROR(Join(part, covered.substr(1)));
      block.remove_prefix(size);
    }
    if (met_zeros_ && !IsZeros(block)) return LogEnd::kGarbled;
    return is_last ? std::optional(LogEnd::kUnwritten) : std::nullopt;
  }

 private:
  absl::Status Join(uint8_t part, std::string_view bytes) {
    if (part == kWholePart) return visit_(bytes);
    if (part == kFirstPart) record_.clear();
    record_ += bytes;
    within_record_ = part != kLastPart;
    return within_record_ ? absl::OkStatus() : visit_(record_);
  }

  absl::FunctionRef<absl::Status(std::string_view)> visit_;
  std::string record_;
  bool within_record_ = false;
  bool met_zeros_ = false;
};

}  // namespace

absl::StatusOr<LogEnd> ReadRecords(rocksdb::Env& env, const std::string& path,
                                   absl::FunctionRef<absl::Status(std::string_view)> visit) {
  std::unique_ptr<rocksdb::SequentialFile> file;
  RETURN_IF_ERROR(FromRead(env.NewSequentialFile(path, &file, {})));
  RecordJoiner joiner(visit);
  std::string scratch(kLogBlockBytes, '\0');
  while (true) {
    rocksdb::Slice block;
    RETURN_IF_ERROR(FromRead(file->Read(scratch.size(), &block, scratch.data())));
    ASSIGN_OR_RETURN(const std::optional<LogEnd> end, joiner.Take(block.ToStringView()));
    if (end) return *end;
  }
}

void ChangeRecords(std::string& bytes, uint64_t offset,
                   absl::FunctionRef<void(std::string&)> change) {
  std::string record;
  std::vector<size_t> fragments;
  const auto covered_at = [&](size_t at) {
    const std::string_view rest = std::string_view(bytes).substr(at);
    return rest.substr(kPartAt, FragmentBytes(rest) - kPartAt);
  };
  for (size_t at = 0; at < bytes.size();) {
    const size_t room = kLogBlockBytes - (offset + at) % kLogBlockBytes;
    if (room < kFragmentHeaderBytes) {
      at += room;
      continue;
    }
    const std::string_view covered = covered_at(at);
    fragments.push_back(at);
    record += covered.substr(1);
    at += kPartAt + covered.size();
    if (covered.front() != kWholePart && covered.front() != kLastPart) continue;

    change(record);
    size_t taken = 0;
    for (const size_t fragment : fragments) {
      taken += record.copy(&bytes[fragment + kFragmentHeaderBytes], covered_at(fragment).size() - 1,
                           taken);
      StoreLittle(StoredCrc(covered_at(fragment)), bytes, fragment);
    }
    record.clear();
    fragments.clear();
  }
}

}  // namespace roundel::store
