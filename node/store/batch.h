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
  void Add(const Change& change) {
    bytes_ += static_cast<char>(change.kind);
    AppendSized(bytes_, change.key);
    AppendSized(bytes_, change.operand);
  }

  std::string bytes_;
};

}  // namespace roundel::store
