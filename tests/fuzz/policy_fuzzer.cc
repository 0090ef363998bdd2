// The input is a policy document. What is accepted must be safe to evaluate, and what is refused
// must deny everything if it is loaded anyway.
#include "base/check.h"
#include "policy/policy.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {

void Fuzz(std::string_view input) {
  using policy::Values;
  for (const policy::Holder holder : {policy::Holder::kKey, policy::Holder::kResource}) {
    const bool valid = policy::Policy::Parse(input, holder).ok();
    const policy::Policy loaded = policy::Policy::Load(input, holder);
    for (const Values& values : {Values(), Values{.every = true},
                                 Values{.list = {"acme", "", "10.0.0.1", "2027-01-01", "\xe2"}}}) {
      const auto lookup = [&](policy::Key key, std::string_view /*tag*/) {
        CHECK(key > policy::Key::kFullTableScan || loaded.tests_items(), "it tests items unawares");
        return values;
      };
      int64_t steps = 100'000;
      const policy::Verdict verdict =
          loaded.Evaluate({"dynamodb:GetItem", "table/orders", "acme", "RK", lookup, steps});
      CHECK(verdict == policy::Verdict::kDeny || (valid && steps >= 0), "it has failed open");
    }
  }
}

}  // namespace roundel
