// The input is a moment or a period, as the command line takes them.
#include "base/check.h"
#include "cli/time_syntax.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {

void Fuzz(std::string_view input) {
  if (const auto moment = cli::Moment().parse(input); moment.ok()) {
    CHECK(cli::Moment().parse(cluster::StampToText(*moment)) == moment, "printing changed it");
  }
  if (const auto period = cli::RecoveryPeriod().parse(input); period.ok()) {
    CHECK(cli::RecoveryPeriod().parse(cli::RecoveryPeriodToText(*period)) == period,
          "printing changed it");
  }
}

}  // namespace roundel
