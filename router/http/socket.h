#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/task.h"

namespace roundel::router::http {

// An accepted TCP connection. It belongs to one thread, and takes one transfer at a time.
class Socket {
 public:
  virtual ~Socket() = default;

  // Yields how many bytes came: zero if the connection has ended, for whatever reason.
  virtual Task<size_t> Read(std::span<char> into) = 0;
  // Yields whether both were written.
  virtual Task<bool> Write(std::string_view head, std::string_view body) = 0;
  // Tells the peer that nothing more will be written.
  virtual void FinishWriting() = 0;
  // Makes the transfer under way fail, though not within this call, and every later one.
  virtual void Close() = 0;
};

}  // namespace roundel::router::http
