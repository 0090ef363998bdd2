// What the load consists of.
#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace roundel::bench {

// Which item an operation is about. Items are numbered from zero.
using Random = std::mt19937_64;

inline constexpr uint64_t kMaxKeys = 1'000'000'000;

enum class Distribution {
  kUniform,
  // A few items, scattered among the rest, get most of the requests.
  kZipfian,
  // Likewise, but they are the newest items.
  kLatest,
};

// Draws a rank below `ranks` with a probability close to 1 / (rank + 1)^0.99, which is YCSB's skew,
// by the method of Gray and others in "Quickly Generating Billion-Record Synthetic Databases".
class Zipfian {
 public:
  explicit Zipfian(uint64_t ranks);

  uint64_t Draw(Random& random) const;

 private:
  uint64_t ranks_;
  double total_weight_;
  double eta_;
};

class KeyChooser {
 public:
  // There are `keys` items at first, from 1 to kMaxKeys.
  KeyChooser(Distribution distribution, uint64_t keys);

  // One of the `existing` items, which are at least as many as at first.
  uint64_t Choose(Random& random, uint64_t existing) const;

 private:
  Distribution distribution_;
  uint64_t keys_;
  Zipfian zipfian_;
  uint64_t stride_;
};

enum class Kind {
  kRead,
  kUpdate,           // Replaces an item.
  kInsert,           // Writes an item under the next unused key.
  kScan,             // Reads up to 100 items in the order of their keys.
  kReadModifyWrite,  // A read and then an update, timed as one.
  kAdd,              // Adds 1 to the one counter.
  kIndexedUpdate,    // An update in a table with a global index.
  kTransact,         // Updates two items in a transaction.
};
inline constexpr std::array<std::string_view, 8> kKindNames = {
    "read", "update", "insert", "scan", "read_modify_write", "add", "indexed_update", "transact"};

// Scans of a whole hundred cover the same items in either direction.
enum class Scans { kAnyLength, kHundredForwards, kHundredBackwards };

// A mix of one or two kinds of operation.
struct Workload {
  // One of the names that Options::workload lists, with the named distribution unless that is
  // empty.
  static absl::StatusOr<Workload> Find(std::string_view name, std::string_view distribution);

  bool Has(Kind kind) const { return kind == first || (kind == second && first_percent < 100); }
  // Whether it expects its keys to have items.
  bool Reads() const { return Has(Kind::kRead) || Has(Kind::kScan); }
  bool ScansBackwards() const { return scans == Scans::kHundredBackwards; }
  std::string_view DistributionName() const;

  std::string_view name;
  Distribution distribution;
  Kind first;
  int first_percent = 100;
  Kind second = first;
  Scans scans = Scans::kAnyLength;
};

struct Operation {
  Kind kind = Kind::kRead;
  uint64_t key = 0;
  // How many items a scan asks for.
  uint32_t length = 0;
};

// Draws a workload's operations. It reads only keys that were preloaded or whose insert succeeded.
class Generator {
 public:
  Generator(const Workload& workload, uint64_t keys, size_t value_bytes, uint64_t seed);

  Operation Next();
  // To be called once for each operation that Next returned.
  void Finished(const Operation& operation, bool succeeded);
  // Fresh random bytes, which no store can compress. Valid until the next call.
  std::string_view NextValue();

  uint64_t preloaded_keys() const { return preloaded_keys_; }

 private:
  uint64_t KeyToInsert();

  Workload workload_;
  KeyChooser chooser_;
  Random random_;
  size_t value_bytes_;
  std::vector<uint64_t> value_;

  uint64_t preloaded_keys_;
  uint64_t next_key_;
  // Every key below the least of these has an item. Later inserts reuse the keys of failed ones.
  std::set<uint64_t> unconfirmed_inserts_;
  std::vector<uint64_t> failed_inserts_;
};

}  // namespace roundel::bench
