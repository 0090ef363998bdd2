#include "bench/workload.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "base/status.h"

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

constexpr uint32_t kLongestScan = 100;

constexpr std::array<std::string_view, 3> kDistributionNames = {"uniform", "zipfian", "latest"};

constexpr auto kWorkloads = std::to_array<Workload>({
    {"a", Distribution::kZipfian, Kind::kRead, 50, Kind::kUpdate},
    {"b", Distribution::kZipfian, Kind::kRead, 95, Kind::kUpdate},
    {"c", Distribution::kZipfian, Kind::kRead},
    {"d", Distribution::kLatest, Kind::kRead, 95, Kind::kInsert},
    {"e", Distribution::kZipfian, Kind::kScan, 95, Kind::kInsert},
    {"f", Distribution::kZipfian, Kind::kRead, 50, Kind::kReadModifyWrite},
    {"put", Distribution::kUniform, Kind::kUpdate},
    {"get", Distribution::kUniform, Kind::kRead},
    {"query", Distribution::kUniform, Kind::kScan, 100, Kind::kScan, Scans::kHundredForwards},
    {"reverse", Distribution::kUniform, Kind::kScan, 100, Kind::kScan, Scans::kHundredBackwards},
    {"counter", Distribution::kUniform, Kind::kAdd},
    {"indexed", Distribution::kUniform, Kind::kIndexedUpdate},
    {"transact", Distribution::kUniform, Kind::kTransact},
});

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

absl::StatusOr<Workload> Workload::Find(std::string_view name, std::string_view distribution) {
  const auto* found = std::ranges::find(kWorkloads, name, &Workload::name);
  if (found == kWorkloads.end()) {
    return Invalid(
        "--workload must be a, b, c, d, e, f, put, get, query, reverse, counter, indexed or "
        "transact, not '{}'",
        name);
  }
  Workload workload = *found;
  if (distribution.empty()) return workload;

  const auto* named = std::ranges::find(kDistributionNames, distribution);
  if (named == kDistributionNames.end()) {
    return Invalid("--distribution must be uniform, zipfian or latest, not '{}'", distribution);
  }
  workload.distribution = static_cast<Distribution>(named - kDistributionNames.begin());
  return workload;
}

std::string_view Workload::DistributionName() const {
  return kDistributionNames[static_cast<size_t>(distribution)];
}

Generator::Generator(const Workload& workload, uint64_t keys, size_t value_bytes, uint64_t seed)
    : workload_(workload),
      chooser_(workload.distribution, keys),
      random_(seed),
      value_bytes_(value_bytes),
      value_(value_bytes / sizeof(uint64_t) + 1),
      preloaded_keys_(keys),
      next_key_(keys) {}

Operation Generator::Next() {
  const bool first = std::uniform_int_distribution(0, 99)(random_) < workload_.first_percent;
  Operation operation{.kind = first ? workload_.first : workload_.second};
  if (operation.kind == Kind::kInsert) {
    operation.key = KeyToInsert();
    return operation;
  }
  operation.key = chooser_.Choose(
      random_, unconfirmed_inserts_.empty() ? next_key_ : *unconfirmed_inserts_.begin());
  if (workload_.scans != Scans::kAnyLength) {
    operation.length = kLongestScan;
    operation.key -= operation.key % kLongestScan;
    if (workload_.ScansBackwards()) operation.key += kLongestScan - 1;
  } else if (operation.kind == Kind::kScan) {
    operation.length = std::uniform_int_distribution<uint32_t>(1, kLongestScan)(random_);
  }
  return operation;
}

void Generator::Finished(const Operation& operation, bool succeeded) {
  if (operation.kind != Kind::kInsert) return;
  if (succeeded) {
    unconfirmed_inserts_.erase(operation.key);
  } else {
    failed_inserts_.push_back(operation.key);
  }
}

std::string_view Generator::NextValue() {
  std::ranges::generate(value_, std::ref(random_));
  return {reinterpret_cast<const char*>(value_.data()), value_bytes_};
}

uint64_t Generator::KeyToInsert() {
  if (failed_inserts_.empty()) {
    unconfirmed_inserts_.insert(next_key_);
    return next_key_++;
  }
  const uint64_t key = failed_inserts_.back();
  failed_inserts_.pop_back();
  return key;
}

}  // namespace roundel::bench
