#include <algorithm>

#include "policy/policy.h"

namespace roundel::policy {
namespace {

bool Covers(const Statement::Names& names, std::string_view name, const Request& request) {
  return names.negated != std::ranges::any_of(names.patterns, [&](const Pattern& pattern) {
           return pattern.Matches(name, request);
         });
}

bool Covers(const Statement::Principals& principals, const Request& request) {
  return principals.everyone || std::ranges::any_of(principals.users, [&](const std::string& user) {
           return user == request.user_name || user == request.user_id;
         });
}

bool Applies(const Statement& statement, const Request& request) {
  return Covers(statement.principals, request) &&
         Covers(statement.actions, request.action, request) &&
         Covers(statement.resources, request.resource, request) &&
         std::ranges::all_of(statement.conditions, [&](const Condition& condition) {
           return condition.Holds(request, statement.denies);
         });
}

}  // namespace

Verdict Policy::Evaluate(const Request& request) const {
  Verdict verdict = Verdict::kSilent;
  for (const Statement& statement : statements_) {
    if (verdict == Verdict::kAllow && !statement.denies) continue;
    const bool applies = Applies(statement, request);
    if (request.steps < 0 || (applies && statement.denies)) return Verdict::kDeny;
    if (applies) verdict = Verdict::kAllow;
  }
  return verdict;
}

}  // namespace roundel::policy
