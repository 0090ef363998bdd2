#include "server/member_list.h"

#include <absl/strings/str_split.h>
#include <zlib.h>

#include <algorithm>

#include "base/log.h"
#include "base/status.h"
#include "server/small_file.h"

namespace roundel::server {
namespace {

std::string WithChecksum(const std::string& lines) {
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(lines.data()), lines.size());
  return fmt::format("crc32 {:08x}\n{}", crc, lines);
}

}  // namespace

MemberList::MemberList(const std::filesystem::path& data_dir) : path_(data_dir / "MEMBERS") {
  const std::string text = ReadSmallFile(path_).value_or("");
  std::string lines = text.substr(text.find('\n') + 1);
  if (text == WithChecksum(lines)) lines_ = std::move(lines);
}

std::vector<std::string> MemberList::With(std::vector<std::string> seeds) const {
  const std::vector<std::string> addresses = absl::StrSplit(lines_, '\n', absl::SkipEmpty());
  for (const std::string& address : addresses) {
    if (std::ranges::count(seeds, address) == 0) seeds.push_back(address);
  }
  return seeds;
}

void MemberList::Save(const wire::Cluster& cluster) {
  std::string lines;
  for (const wire::Member& member : cluster.members()) lines += member.address() + '\n';
  if (lines == lines_) return;
  lines_ = std::move(lines);
  const absl::Status written = WriteSmallFile(path_, WithChecksum(lines_), Readers::kOwner);
  if (!written.ok()) LogWarning("{}", MessageOf(written));
}

}  // namespace roundel::server
