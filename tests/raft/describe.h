#pragma once

#include <string>
#include <string_view>

#include "tests/raft/group.h"

namespace roundel::raft {

// The words of transcripts. A log position is written index@term.

std::string_view KindOf(const Packet& packet);
std::string Describe(const Packet& packet);
std::string Describe(const Replica& replica);
// A learner is in brackets.
std::string Describe(const Membership& membership);

}  // namespace roundel::raft
