#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/check.h"

namespace roundel::store {

// Changes to a store, applied in order and all or none. Its bytes are also what a log entry
// carries.
class Batch {
 public:
  enum class Kind : char { kPut = 1, kDelete = 2, kDeleteRange = 3 };

  struct Change {
    Kind kind;
    std::string_view key;
    // The value to put, or the end of the range to delete.
    std::string_view operand;
  };

  void Put(std::string_view key, std::string_view value) { Add({Kind::kPut, key, value}); }
  // The same, for a value in two parts, which need not be joined first.
  void Put(std::string_view key, std::string_view head, std::string_view tail) {
    Add({Kind::kPut, key, head}, tail);
  }
  void Delete(std::string_view key) { Add({Kind::kDelete, key, {}}); }
  // Deletes from `begin` up to but not including `end`, which lie in one keyspace.
  void DeleteRange(std::string_view begin, std::string_view end) {
    Add({Kind::kDeleteRange, begin, end});
  }
  // Adds the changes that another batch's bytes() hold.
  void Append(std::string_view bytes) { bytes_ += bytes; }
  void Clear() { bytes_.clear(); }

  bool empty() const { return bytes_.empty(); }
  const std::string& bytes() const& { return bytes_; }
  std::string bytes() && { return std::move(bytes_); }

  // Calls `visit` with each Change in `bytes`.
  template <typename Visitor>
  static void ForEach(std::string_view bytes, Visitor visit) {
    for (ByteReader reader(bytes); !reader.at_end();) {
      const Change change{static_cast<Kind>(reader.Byte()), reader.Sized(), reader.Sized()};
      CHECK(reader.ok() && change.kind >= Kind::kPut && change.kind <= Kind::kDeleteRange,
            "malformed batch");
      visit(change);
    }
  }

 private:
  // An item is followed by a few small rows, which should not double the batch.
  static constexpr size_t kSpareBytes = 192;

  void Add(const Change& change, std::string_view tail = {}) {
    const size_t operand_bytes = change.operand.size() + tail.size();
    const size_t least = bytes_.size() + change.key.size() + operand_bytes;
    if (least > bytes_.capacity()) bytes_.reserve(least + kSpareBytes);
    bytes_ += static_cast<char>(change.kind);
    AppendSized(bytes_, change.key);
    AppendVarint(bytes_, operand_bytes);
    bytes_.append(change.operand).append(tail);
  }

  std::string bytes_;
};

}  // namespace roundel::store
