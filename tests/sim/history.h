#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace roundel::sim {

// A number, or nothing for an item that does not exist.
using Value = std::optional<int64_t>;

struct Operation {
  enum class Kind : uint8_t {
    kRead,     // Saw `value`.
    kWrite,    // Left `value`; a delete leaves nothing.
    kSwap,     // Saw `expected` and left `value`.
    kRefused,  // Saw something other than `expected`.
    kAdd,      // Added one and left `value`, which is nothing if the outcome is unknown.
  };

  Kind kind = Kind::kRead;
  Value value;
  Value expected;

  bool operator==(const Operation&) const = default;
};

// What clients saw of one item, which does not exist at first. Calls must be made in real-time
// order. A request that was rejected is begun and never ended, which says that it had no effect.
class History {
 public:
  using Call = size_t;

  Call Begin();
  // It took effect at one moment between its beginning and now.
  void End(Call call, const Operation& operation);
  // It takes effect at most once, at any time after its beginning.
  void Abandon(Call call, const Operation& operation);

  // Whether one order of the operations explains all that was seen. If not, names the first
  // operation that nothing explains.
  absl::Status CheckLinearizable() const;

 private:
  struct Record {
    std::optional<Operation> operation;
    bool ended = false;
  };
  struct Event {
    Call call;
    bool begins;
  };
  class Search;

  std::vector<Record> records_;
  std::vector<Event> events_;
};

}  // namespace roundel::sim
