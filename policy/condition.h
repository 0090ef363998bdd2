#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "policy/pattern.h"
#include "policy/request.h"

namespace roundel::policy {

// One operator on one key, in a statement's Condition.
class Condition {
 public:
  // Takes an operator such as "ForAllValues:StringLike".
  static absl::StatusOr<Condition> Parse(std::string_view operation, std::string_view key,
                                         const std::vector<std::string>& values);

  // Where IAM leaves the answer open, it is the one that refuses more. So it depends on whether the
  // statement `denies`.
  bool Holds(const Request& request, bool denies) const;
  Key key() const { return key_; }

 private:
  enum class Quantifier : uint8_t { kNone, kAll, kAny };
  enum class Test : uint8_t { kText, kArn, kBool, kNull, kAddress, kBefore, kAfter };
  struct Operator;
  // IPv4 is mapped into IPv6.
  struct Network {
    std::array<uint8_t, 16> address{};
    size_t bits = 0;
  };
  using Operand = std::variant<Pattern, Network, absl::Time>;

  static const Operator* FindOperator(std::string_view name);
  static absl::StatusOr<Network> ParseNetwork(std::string_view text);
  absl::StatusOr<Operand> ParseOperand(const std::string& text, Pattern::Syntax syntax) const;
  // Whether the operator is true of one of the request's values.
  bool Accepts(const std::string& value, const Request& request) const;
  bool Matches(const Operand& operand, const std::string& value, const Request& request) const;

  Key key_ = Key::kLeadingKeys;
  std::string tag_;
  Quantifier quantifier_ = Quantifier::kNone;
  Test test_ = Test::kText;
  bool negated_ = false;
  bool if_exists_ = false;
  std::vector<Operand> operands_;
};

}  // namespace roundel::policy
