#include "net/grpc/frame_screen.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>

namespace roundel::net {
namespace {

// Three bytes of length, one of type, one of flags, and the stream.
constexpr size_t kHeadBytes = 9;

}  // namespace

bool FrameScreen::Pass(std::string_view bytes, absl::FunctionRef<bool(std::string_view)> sink) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, left_ > 0 ? left_ : kHeadBytes - head_.size());
    bytes.remove_prefix(piece.size());
    if (left_ > 0) {
      left_ -= piece.size();
      if (passing_ && !sink(piece)) return false;
      continue;
    }
    head_ += piece;
    if (head_.size() < kHeadBytes) break;
    BeginFrame();
    if (passing_ && !sink(head_)) return false;
    head_.clear();
  }
  return true;
}

void FrameScreen::BeginFrame() {
  const auto* const head = reinterpret_cast<const uint8_t*>(head_.data());
  left_ = boost::endian::load_big_u24(head);
  const uint8_t type = head[3];
  const uint32_t stream = boost::endian::load_big_u32(head + 5) & INT32_MAX;
  if (type == NGHTTP2_HEADERS) last_opened_ = std::max(last_opened_, stream);
  passing_ =
      stream <= last_opened_ || (type != NGHTTP2_RST_STREAM && type != NGHTTP2_WINDOW_UPDATE);
}

}  // namespace roundel::net
