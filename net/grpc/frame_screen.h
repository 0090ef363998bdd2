// Private to this folder.
#pragma once

#include <absl/functional/function_ref.h>
#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace roundel::net {

// Takes out of a client's bytes the resets and window updates of streams that it never opened.
// gRPC's C core sends them for a call that is cancelled before its headers have left. HTTP/2
// forbids that, and nghttp2 would end the connection with all its other calls.
class FrameScreen {
 public:
  // Gives the rest to `sink`, in pieces. Stops and returns false if that does.
  bool Pass(std::string_view bytes, absl::FunctionRef<bool(std::string_view)> sink);

 private:
  void BeginFrame();

  std::string head_;                        // Of the next frame, so far.
  size_t left_ = NGHTTP2_CLIENT_MAGIC_LEN;  // Before that head.
  bool passing_ = true;
  uint32_t last_opened_ = 0;
};

}  // namespace roundel::net
