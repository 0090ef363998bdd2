#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string_view>
#include <vector>

namespace roundel::node {

// The rows that a leader has proposed and not yet applied. Evaluating against them lets a write
// build on the one before without waiting for it, so a hot key is pipelined.
//
// It points into the batches that it is given, and sees only their puts and deletes: a leader
// deletes by range only what it will never read again.
class Overlay {
 public:
  // The value, or nothing for a row that is deleted.
  using Row = std::optional<std::string_view>;

  // `changes` must stay in place until it is removed, oldest first.
  void Add(std::string_view changes);
  void Remove(std::string_view changes);
  void Clear() { rows_.clear(); }

  // Null if no proposal touches the key.
  const Row* Find(std::string_view key) const;
  // The keys in the range that proposals touch, in no order. It goes through all that they do.
  std::vector<std::string_view> KeysIn(std::string_view begin, std::string_view end) const;

 private:
  absl::flat_hash_map<std::string_view, Row> rows_;
};

}  // namespace roundel::node
