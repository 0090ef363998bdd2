// Which item an operation is about. Items are numbered from zero.
#pragma once

#include <cstdint>
#include <random>

namespace roundel::bench {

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

}  // namespace roundel::bench
