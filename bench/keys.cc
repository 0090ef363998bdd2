#include "bench/keys.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace roundel::bench {
namespace {

constexpr double kSkew = 0.99;

// The sum of the weights of the first `ranks`. An integral stands in for the long, flat tail.
double TotalWeight(uint64_t ranks) {
  const uint64_t head = std::min<uint64_t>(ranks, 1000);
  double sum = 0;
  for (uint64_t i = 1; i <= head; ++i) sum += std::pow(i, -kSkew);
  const auto area = [](uint64_t to) {
    return std::pow(static_cast<double>(to) + 0.5, 1 - kSkew) / (1 - kSkew);
  };
  return sum + area(ranks) - area(head);
}

// Steps of this length visit every key once, as it shares no factor with their number, and land far
// from the keys visited before, as it is about the golden section.
uint64_t ScatteringStride(uint64_t keys) {
  auto stride = static_cast<uint64_t>(static_cast<double>(keys) / std::numbers::phi);
  while (std::gcd(stride, keys) != 1) ++stride;
  return stride;
}

}  // namespace

Zipfian::Zipfian(uint64_t ranks)
    : ranks_(ranks),
      total_weight_(TotalWeight(ranks)),
      eta_(ranks <= 2 ? 0
                      : (1 - std::pow(2.0 / static_cast<double>(ranks), 1 - kSkew)) /
                            (1 - TotalWeight(2) / total_weight_)) {}

uint64_t Zipfian::Draw(Random& random) const {
  const double u = std::uniform_real_distribution<double>()(random);
  if (u * total_weight_ < 1) return 0;
  if (u * total_weight_ < 1 + std::pow(2, -kSkew)) return 1;
  const double fraction = std::pow(eta_ * u - eta_ + 1, 1 / (1 - kSkew));
  return std::min(ranks_ - 1, static_cast<uint64_t>(static_cast<double>(ranks_) * fraction));
}

KeyChooser::KeyChooser(Distribution distribution, uint64_t keys)
    : distribution_(distribution), keys_(keys), zipfian_(keys), stride_(ScatteringStride(keys)) {}

uint64_t KeyChooser::Choose(Random& random, uint64_t existing) const {
  if (distribution_ == Distribution::kUniform) {
    return std::uniform_int_distribution<uint64_t>(0, existing - 1)(random);
  }
  const uint64_t rank = zipfian_.Draw(random);
  return distribution_ == Distribution::kLatest ? existing - 1 - rank : rank * stride_ % keys_;
}

}  // namespace roundel::bench
