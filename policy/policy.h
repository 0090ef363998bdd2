// IAM policies, as docs/policies.md describes them. Nothing here does I/O, and a Policy never
// changes, so any thread may use it.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/condition.h"
#include "policy/pattern.h"
#include "policy/request.h"

namespace roundel::policy {

inline constexpr size_t kMaxDocumentBytes = 20 << 10;

// Of several policies' verdicts the greatest holds, and only kAllow lets a request go ahead.
enum class Verdict : uint8_t { kSilent, kAllow, kDeny };

// What a policy is attached to. Only a resource's names principals.
enum class Holder : uint8_t { kKey, kResource };

struct Statement {
  // An Action or a Resource, or its negation.
  struct Names {
    std::vector<Pattern> patterns;
    bool negated = false;
  };
  struct Principals {
    bool everyone = false;
    // The names and ids of keys.
    std::vector<std::string> users;
  };

  bool denies = false;
  Principals principals;
  Names actions;
  Names resources;
  std::vector<Condition> conditions;
};

class Policy {
 public:
  // It allows nothing.
  Policy() = default;

  // Fails with InvalidArgument, also for whatever IAM has and this does not implement.
  static absl::StatusOr<Policy> Parse(std::string_view document, Holder holder);
  // For a document that was accepted before. One that this release cannot read denies everything.
  static Policy Load(std::string_view document, Holder holder);

  Verdict Evaluate(const Request& request) const;
  // Whether that may ask for a key that is about items.
  bool tests_items() const { return tests_items_; }

 private:
  std::vector<Statement> statements_;
  bool tests_items_ = false;
};

}  // namespace roundel::policy
