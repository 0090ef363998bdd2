// What operations cost, and what tables may spend. docs/capacity.md has examples.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "base/time.h"
#include "roundel/wire/request.pb.h"

namespace roundel::capacity {

// Between the reports of a node that is spending.
inline constexpr Duration kReportInterval = 100ms;

inline constexpr uint64_t kWriteUnitBytes = 1024;

enum Flow : uint8_t { kRead, kWrite };
inline constexpr std::array kFlows{kRead, kWrite};

// Hears, on any loop, that a table or a global index has refused a request for want of capacity.
using OnThrottle = std::function<void(const wire::Table& account, Flow flow)>;

wire::Charge WriteCharge(uint64_t bytes);
wire::Charge ReadCharge(uint64_t bytes, bool eventual, const wire::Settings& settings);
void AddCharge(const wire::Charge& charge, wire::Charge& sum);

// A token bucket's shape, for the reads or the writes of a whole table.
struct Limit {
  double rate = 0;  // Units a second.
  double reserve = 0;

  bool unlimited() const { return rate == 0; }
};

Limit LimitOf(const wire::Table& table, Flow flow, const wire::Settings& settings);

// Picks `read` or `write` out of a message that has both.
template <typename Message>
const auto& FlowOf(const Message& message, Flow flow) {
  return flow == kRead ? message.read() : message.write();
}
template <typename Message>
auto& MutableFlowOf(Message& message, Flow flow) {
  return *(flow == kRead ? message.mutable_read() : message.mutable_write());
}

}  // namespace roundel::capacity
