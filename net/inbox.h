// Private to this folder.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

namespace roundel::net {

// Bytes that have been read from a connection and not yet used.
class Inbox {
 public:
  std::string_view bytes() const { return {buffer_.get() + begin_, end_ - begin_}; }
  void Drop(size_t count) { begin_ += count; }

  // Where to read to, in order that bytes() come to `wanted`, which is more than they are now.
  std::span<char> Space(size_t wanted) {
    const std::string_view held = bytes();
    const size_t capacity = std::max(wanted, kUsualBytes);
    if (capacity != capacity_) {
      auto resized = std::make_unique_for_overwrite<char[]>(capacity);  // NOLINT(*-c-arrays)
      std::ranges::copy(held, resized.get());
      buffer_ = std::move(resized);
      capacity_ = capacity;
    } else if (begin_ > 0) {
      std::ranges::copy(held, buffer_.get());
    }
    begin_ = 0;
    end_ = held.size();
    return {buffer_.get() + end_, capacity_ - end_};
  }
  void Received(size_t count) { end_ += count; }

 private:
  static constexpr size_t kUsualBytes = 128 << 10;

  std::unique_ptr<char[]> buffer_;  // NOLINT(*-c-arrays): a vector would touch every page.
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace roundel::net
