// Each *_fuzzer.cc defines Fuzz, which CHECKs what must hold for any input. scripts/fuzz runs them.
#pragma once

#include <string_view>

namespace roundel {

void Fuzz(std::string_view input);

}  // namespace roundel
