#include <absl/strings/ascii.h>

#include <utility>

#include "base/status.h"
#include "item/operand_checks.h"
#include "router/partiql/bind.h"

namespace roundel::router::partiql {
namespace {

absl::StatusOr<item::Function> FunctionOf(const Term& term) {
  if (term.IsOperator("+")) return item::Function::kPlus;
  if (term.IsOperator("-")) return item::Function::kMinus;
  if (term.kind == Term::Kind::kOperator) {
    return Invalid("Unsupported operator in Update Expression. Operator: {}", term.text);
  }
  if (term.text == "list_append") return item::Function::kListAppend;
  if (term.text == "if_not_exists") return item::Function::kIfNotExists;
  return UnknownFunction(term);
}

absl::StatusOr<item::Operand> BindNewValue(const Term& term, const item::List& parameters) {
  if (term.kind == Term::Kind::kPath) return term.path;
  if (term.kind != Term::Kind::kOperator && term.kind != Term::Kind::kCall) {
    return BindValue(term, parameters);
  }
  item::Call call;
  ASSIGN_OR_RETURN(call.function, FunctionOf(term));
  RETURN_IF_ERROR(CheckArity(term, 2));
  for (const Term& child : term.children) {
    ASSIGN_OR_RETURN(call.arguments.emplace_back(), BindNewValue(child, parameters));
  }
  RETURN_IF_ERROR(item::CheckOperands(term.text, call));
  return call;
}

bool IsSet(const item::Operand& operand) {
  const auto* value = std::get_if<item::Value>(&operand);
  if (value == nullptr) return false;
  const item::Type type = value->type();
  return type == item::Type::kStringSet || type == item::Type::kNumberSet ||
         type == item::Type::kBinarySet;
}

// `a = set_add(a, b)` is the expression language's `ADD a b`.
absl::StatusOr<item::Action> BindSetChange(item::Verb verb, const item::Path& path,
                                           const Term& call, const item::List& parameters) {
  const std::string name = absl::AsciiStrToUpper(call.text);
  if (call.children.size() != 2) {
    return Invalid("{} must have exactly two arguments at {}", name, call.at.ToString());
  }
  const Term& first = call.children.front();
  if (first.kind != Term::Kind::kPath || first.path != path) {
    return Invalid("The first argument to {} must equal the assignment value at {}", name,
                   call.at.ToString());
  }
  ASSIGN_OR_RETURN(item::Operand members, BindNewValue(call.children.back(), parameters));
  if (!IsSet(members)) {
    // AWS points at the first.
    return Invalid("The second argument to {} must be a value with type SET at {}", name,
                   first.at.ToString());
  }
  return item::Action{verb, path, std::move(members)};
}

}  // namespace

absl::StatusOr<item::Action> BindAction(const Assignment& assignment,
                                        const item::List& parameters) {
  if (!assignment.value) return item::Action{item::Verb::kRemove, assignment.path};
  const Term& term = *assignment.value;
  if (term.kind == Term::Kind::kCall && (term.text == "set_add" || term.text == "set_delete")) {
    const item::Verb verb = term.text == "set_add" ? item::Verb::kAdd : item::Verb::kDelete;
    return BindSetChange(verb, assignment.path, term, parameters);
  }
  ASSIGN_OR_RETURN(item::Operand operand, BindNewValue(term, parameters));
  return item::Action{item::Verb::kSet, assignment.path, std::move(operand)};
}

}  // namespace roundel::router::partiql
