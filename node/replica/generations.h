#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "node/replica/leadership.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// Replicated rows that are kept for at least a given time. They are written in generations of that
// length, and starting one deletes the one before last, with a single range.
class Generations {
 public:
  // `prefix` is RetryPrefix or TokenPrefix. Each row's name must begin with a token of the group.
  Generations(Leadership& leadership, const wire::Partition& group,
              std::string (*prefix)(PartitionId), Duration length, Instant now);

  uint64_t current() const { return current_; }
  // It may give a row that is not committed yet.
  std::optional<std::string> Find(std::string_view name) const;
  // Adds the keys that Find may read.
  void AddReadsOf(std::string_view name, std::vector<store::Read>& reads) const;
  void Put(std::string_view name, std::string_view value, store::Batch& changes) const;

  // Starts a generation if one is due and `applied` holds any row.
  void Expire(const store::Reader& applied, Instant now);

 private:
  std::string Key(uint64_t generation, std::string_view name = {}) const;

  Leadership& leadership_;
  const wire::Partition& group_;
  std::string number_key_;
  std::string prefix_;
  Duration length_;
  uint64_t current_;
  // Measured on this leader's own steady clock, so a change of leader only makes it longer.
  Instant began_;
};

}  // namespace roundel::node
