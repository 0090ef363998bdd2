#include "node/capacity/units.h"

#include <algorithm>

#include "cluster/reserve.h"

namespace roundel::capacity {
namespace {

wire::Charge RoundUp(uint64_t bytes, uint64_t unit_bytes, double price) {
  const uint64_t units = std::max<uint64_t>(1, (bytes + unit_bytes - 1) / unit_bytes);
  wire::Charge charge;
  charge.set_units(static_cast<double>(units) * price);
  charge.set_bytes(bytes);
  return charge;
}

}  // namespace

wire::Charge WriteCharge(uint64_t bytes) { return RoundUp(bytes, kWriteUnitBytes, 1); }

wire::Charge ReadCharge(uint64_t bytes, bool eventual, const wire::Settings& settings) {
  return RoundUp(bytes, settings.read_unit_bytes(), eventual ? 0.5 : 1);
}

void AddCharge(const wire::Charge& charge, wire::Charge& sum) {
  sum.set_units(sum.units() + charge.units());
  sum.set_bytes(sum.bytes() + charge.bytes());
}

Limit LimitOf(const wire::Table& table, Flow flow, const wire::Settings& settings) {
  if (settings.no_throttle()) return {};
  const wire::Throughput& throughput = table.throughput();
  const auto rate =
      static_cast<double>(flow == kRead ? throughput.read_units() : throughput.write_units());
  return {.rate = rate, .reserve = rate * cluster::ReserveSeconds(throughput, settings)};
}

}  // namespace roundel::capacity
