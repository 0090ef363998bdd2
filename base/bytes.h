// The integers and strings that Roundel's own binary formats are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace roundel {

// Eight bytes, most significant first, so that byte order is numeric order.
void AppendFixed64(std::string& out, uint64_t value);
// Seven bits a byte, least significant first; the top bit says that more follow.
void AppendVarint(std::string& out, uint64_t value);
// A varint length, then the bytes.
void AppendSized(std::string& out, std::string_view bytes);

// The least string that is greater than every string beginning with `prefix`; empty if none is.
std::string PrefixEnd(std::string_view prefix);
// The least string that is greater than `key`.
inline std::string Successor(std::string_view key) { return std::string(key) + '\0'; }

// Reads what the functions above append. A read past the end yields zero or nothing and clears
// ok() for good, so a decoder may check once, at the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  uint8_t Byte();
  uint64_t Fixed64();
  uint64_t Varint();
  std::string_view Bytes(uint64_t count);
  std::string_view Sized() { return Bytes(Varint()); }

  // Marks the input as malformed and skips what is left of it.
  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace roundel
