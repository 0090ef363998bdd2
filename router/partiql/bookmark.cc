#include "router/partiql/bookmark.h"

#include <absl/strings/escaping.h>

#include "base/bytes.h"
#include "base/status.h"
#include "item/codec.h"

namespace roundel::router::partiql {
namespace {

constexpr size_t kMaxTokenBytes = 32768;

}  // namespace

std::string EncodeBookmark(const Bookmark& bookmark, uint64_t fingerprint) {
  std::string bytes;
  AppendFixed64(bytes, fingerprint);
  AppendVarint(bytes, bookmark.range);
  if (bookmark.key) item::AppendItem(bytes, *bookmark.key);
  return absl::Base64Escape(bytes);
}

absl::StatusOr<Bookmark> DecodeBookmark(const std::string& token, uint64_t fingerprint) {
  std::string bytes;
  if (token.size() > kMaxTokenBytes || !absl::Base64Unescape(token, &bytes)) return InvalidToken();
  ByteReader reader(bytes);
  const uint64_t made_for = reader.Fixed64();
  Bookmark bookmark{reader.Varint()};
  if (!reader.at_end()) bookmark.key = item::ReadItem(reader);
  if (!reader.ok() || !reader.at_end()) return InvalidToken();
  if (made_for != fingerprint) return Invalid("NextToken does not match request");
  return bookmark;
}

absl::Status InvalidToken() { return Invalid("Invalid NextToken"); }

}  // namespace roundel::router::partiql
