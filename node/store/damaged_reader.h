#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "node/store/store.h"

namespace roundel::store {

// Reads a store that has lost no write, but parts of whose files may be unreadable. An answer is
// exact, or else an error: DataLoss if it met damage, which may lie just beside what was asked for.
// An error leaves other reads as they were. For one thread.
class DamagedReader {
 public:
  using Visitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;

  virtual ~DamagedReader() = default;

  // As Store::sequence would give it.
  virtual uint64_t sequence() const = 0;
  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const = 0;
  // Visits the rows in order. On an error it has visited only the first few, or none.
  virtual absl::Status ForEach(const Range& range, Visitor visit) const = 0;
};

}  // namespace roundel::store
