// Lengths of time and moments, as people write them.
#pragma once

#include <cstdint>
#include <string>

#include "cli/syntax.h"
#include "cluster/recovery.h"

namespace roundel::cli {

// In seconds: "35d", "12h", "1h30m" or "7 days". Zero for "off".
Syntax<uint32_t> RecoveryPeriod();
std::string RecoveryPeriodToText(uint32_t seconds);

// "2027-01-01T09:30:00Z", seconds since 1970, "10m ago" or "now". The last two go by this machine's
// clock, as it is when the flag is parsed.
Syntax<cluster::Stamp> Moment();

}  // namespace roundel::cli
