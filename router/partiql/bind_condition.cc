#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "item/limits.h"
#include "item/operand_checks.h"
#include "item/syntax.h"
#include "router/partiql/bind.h"

namespace roundel::router::partiql {
namespace {

using item::Condition;
using item::Operator;

// About what fits an expression. One question mark can stand for a hundred, and a node tests each
// against every item that it reads.
constexpr size_t kMaxValuesAfterIn = 2000;

struct Comparator {
  std::string_view name;
  Operator op;
  // The same test with its sides exchanged.
  Operator mirrored;
};
constexpr auto kComparators = std::to_array<Comparator>({
    {"=", Operator::kEqual, Operator::kEqual},
    {"<>", Operator::kNotEqual, Operator::kNotEqual},
    {"!=", Operator::kNotEqual, Operator::kNotEqual},
    {"<", Operator::kLess, Operator::kGreater},
    {"<=", Operator::kLessOrEqual, Operator::kGreaterOrEqual},
    {">", Operator::kGreater, Operator::kLess},
    {">=", Operator::kGreaterOrEqual, Operator::kLessOrEqual},
});

struct Predicate {
  std::string_view name;
  Operator op;
  size_t operands;
};
constexpr auto kPredicates = std::to_array<Predicate>({
    {"attribute_exists", Operator::kExists, 1},
    {"attribute_not_exists", Operator::kNotExists, 1},
    {"attribute_type", Operator::kHasType, 2},
    {"begins_with", Operator::kBeginsWith, 2},
    {"contains", Operator::kContains, 2},
});

struct TypeName {
  std::string_view name;
  item::Type type;
};
constexpr auto kTypeNames = std::to_array<TypeName>({
    {"NULL", item::Type::kNull},
    {"BOOL", item::Type::kBool},
    {"BOOLEAN", item::Type::kBool},
    {"STRING", item::Type::kString},
    {"NUMERIC", item::Type::kNumber},
    {"BLOB", item::Type::kBinary},
    {"LIST", item::Type::kList},
    {"STRUCT", item::Type::kMap},
    {"TUPLE", item::Type::kMap},
});

// PartiQL's other types, and what DynamoDB calls them as it refuses them.
struct ForeignType {
  std::string_view name;
  std::string_view called;
};
constexpr auto kForeignTypes = std::to_array<ForeignType>({
    {"ANY", "Any"},
    {"BAG", "Bag"},
    {"BIGINT", "Integer8"},
    {"CHAR", "Character"},
    {"CHARACTER", "Character"},
    {"CHARACTER VARYING", "CharacterVarying"},
    {"CLOB", "Clob"},
    {"DATE", "Date"},
    {"DECIMAL", "Decimal"},
    {"DOUBLE PRECISION", "DoublePrecision"},
    {"FLOAT", "Float"},
    {"INT", "Integer"},
    {"INT4", "Integer4"},
    {"INT8", "Integer8"},
    {"INTEGER", "Integer"},
    {"REAL", "Real"},
    {"SEXP", "Sexp"},
    {"SMALLINT", "Smallint"},
    {"SYMBOL", "Symbol"},
    {"TIME", "Time"},
    {"TIMESTAMP", "Timestamp"},
    {"VARCHAR", "CharacterVarying"},
});

template <typename Entry, size_t kSize>
const Entry* Named(const std::array<Entry, kSize>& entries, std::string_view name) {
  const auto* const found = std::ranges::find(entries, name, &Entry::name);
  return found != entries.end() ? found : nullptr;
}

absl::Status NotForConditions(const Term& term) {
  return Invalid("Unsupported operator in Condition Expression. Operator: {}", term.text);
}

Condition Not(Condition condition) {
  Condition negation{Operator::kNot};
  negation.children.push_back(std::move(condition));
  return negation;
}

class ConditionBinder {
 public:
  explicit ConditionBinder(const item::List& parameters) : parameters_(parameters) {}

  absl::StatusOr<Condition> Bind(const Term& term) const {
    if (term.kind == Term::Kind::kCall && term.text != "size") return BindPredicate(term);
    if (term.kind != Term::Kind::kOperator) {
      return Invalid("Expected a condition and not a value at {}", term.at.ToString());
    }
    if (term.text == "AND") return BindLogic(Operator::kAnd, term);
    if (term.text == "OR") return BindLogic(Operator::kOr, term);
    if (term.text == "NOT") return BindLogic(Operator::kNot, term);
    if (term.text == "BETWEEN") return BindTest(Operator::kBetween, term);
    if (term.text == "IN") return BindIn(term);
    if (term.text == "IS") return BindIs(term);
    const Comparator* comparator = Named(kComparators, term.text);
    if (comparator == nullptr) return NotForConditions(term);
    return BindComparison(*comparator, term);
  }

 private:
  absl::StatusOr<Condition> BindLogic(Operator op, const Term& term) const {
    Condition logic{op};
    for (const Term& child : term.children) {
      ASSIGN_OR_RETURN(Condition part, Bind(child));
      if (part.op == op && op != Operator::kNot) {
        std::ranges::move(part.children, std::back_inserter(logic.children));
      } else {
        logic.children.push_back(std::move(part));
      }
    }
    return logic;
  }

  absl::StatusOr<Condition> BindPredicate(const Term& call) const {
    const Predicate* predicate = Named(kPredicates, call.text);
    if (predicate == nullptr) return UnknownFunction(call);
    RETURN_IF_ERROR(CheckArity(call, predicate->operands));
    return BindTest(predicate->op, call);
  }

  absl::StatusOr<Condition> BindComparison(const Comparator& comparator, const Term& term) const {
    const bool equality = comparator.op == comparator.mirrored;
    for (const size_t side : {0U, 1U}) {
      const Term& tested = term.children[side];
      if (equality && tested.kind == Term::Kind::kCall && tested.text != "size") {
        return BindTruthTest(tested, comparator.op, term.children[1 - side]);
      }
    }
    ASSIGN_OR_RETURN(Condition test, BindTest(comparator.op, term));
    if (std::holds_alternative<item::Value>(test.operands.front())) {
      std::swap(test.operands.front(), test.operands.back());
      test.op = comparator.mirrored;
    }
    return test;
  }

  // As in `contains(a, 'b') = false`.
  absl::StatusOr<Condition> BindTruthTest(const Term& call, Operator op, const Term& truth) const {
    ASSIGN_OR_RETURN(Condition predicate, BindPredicate(call));
    ASSIGN_OR_RETURN(const item::Value value, BindValue(truth, parameters_));
    const bool* wanted = value.As<bool>();
    if (wanted == nullptr) return Invalid("{} can only be compared with TRUE or FALSE", call.text);
    if (*wanted == (op == Operator::kEqual)) return predicate;
    return Not(std::move(predicate));
  }

  absl::StatusOr<Condition> BindIn(const Term& term) const {
    Condition test{Operator::kIn};
    ASSIGN_OR_RETURN(test.operands.emplace_back(), BindOperand(term.children.front()));
    const Term& candidates = term.children.back();
    if (candidates.kind == Term::Kind::kList || candidates.kind == Term::Kind::kBag) {
      RETURN_IF_ERROR(AddOperands(candidates.children, test.operands));
    } else if (candidates.kind == Term::Kind::kParameter) {
      ASSIGN_OR_RETURN(const item::Value value, BindValue(candidates, parameters_));
      if (const auto* list = value.As<item::List>()) {
        test.operands.insert(test.operands.end(), list->begin(), list->end());
      }
    }
    if (test.operands.size() == 1) {
      return Invalid("IN needs a list of one or more values at {}", candidates.at.ToString());
    }
    RETURN_IF_ERROR(item::CheckOperands(term.text, test));
    return test;
  }

  absl::StatusOr<Condition> BindIs(const Term& term) const {
    const std::string& name = term.children.back().text;
    if (const ForeignType* foreign = Named(kForeignTypes, name)) {
      return Invalid(
          "Unsupported data type for IS operator: {}Type. Supported data types are [MISSING, NULL, "
          "BOOLEAN, BLOB, STRING, NUMERIC, STRUCT, TUPLE, LIST] at {}",
          foreign->called, term.children.front().at.ToString());
    }
    const TypeName* type = Named(kTypeNames, name);
    if ((type == nullptr && name != "MISSING") || !term.children.back().children.empty()) {
      return Malformed("Expected type name");
    }
    Condition test{type != nullptr ? Operator::kHasType : Operator::kNotExists};
    ASSIGN_OR_RETURN(test.operands.emplace_back(), BindOperand(term.children.front()));
    if (type != nullptr) {
      test.operands.emplace_back(item::Value(std::string(item::NameOf(type->type))));
    }
    RETURN_IF_ERROR(item::CheckOperands(term.text, test));
    return test;
  }

  absl::StatusOr<Condition> BindTest(Operator op, const Term& term) const {
    Condition test{op};
    RETURN_IF_ERROR(AddOperands(term.children, test.operands));
    RETURN_IF_ERROR(item::CheckOperands(term.text, test));
    return test;
  }

  absl::Status AddOperands(std::span<const Term> terms,
                           std::vector<item::Operand>& operands) const {
    for (const Term& term : terms) {
      ASSIGN_OR_RETURN(operands.emplace_back(), BindOperand(term));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<item::Operand> BindOperand(const Term& term) const {
    if (term.kind == Term::Kind::kPath) return term.path;
    if (term.kind == Term::Kind::kOperator) return NotForConditions(term);
    if (term.kind != Term::Kind::kCall) return BindValue(term, parameters_);
    if (Named(kPredicates, term.text) != nullptr) return NotForConditions(term);
    if (term.text != "size") return UnknownFunction(term);
    RETURN_IF_ERROR(CheckArity(term, 1));
    item::Call size{item::Function::kSize};
    RETURN_IF_ERROR(AddOperands(term.children, size.arguments));
    RETURN_IF_ERROR(item::CheckOperands(term.text, size));
    return size;
  }

  const item::List& parameters_;
};

// What a node does for each item that it tests.
struct Effort {
  void Add(const Condition& condition) {
    const bool joins = condition.op == Operator::kAnd || condition.op == Operator::kOr;
    operators += joins ? condition.children.size() - 1 : 1;
    if (condition.op == Operator::kIn) values_after_in += condition.operands.size() - 1;
    for (const item::Operand& operand : condition.operands) {
      if (std::holds_alternative<item::Call>(operand)) ++operators;
    }
    for (const Condition& child : condition.children) Add(child);
  }

  size_t operators = 0;
  size_t values_after_in = 0;
};

}  // namespace

absl::StatusOr<item::Condition> BindCondition(const Term& term, const item::List& parameters) {
  ASSIGN_OR_RETURN(Condition condition, ConditionBinder(parameters).Bind(term));
  Effort effort;
  effort.Add(condition);
  // AWS stops counting at the first that is too many.
  RETURN_IF_ERROR(item::CheckOperatorCount(std::min(effort.operators, item::kMaxOperators + 1)));
  if (effort.values_after_in > kMaxValuesAfterIn) {
    return Invalid("The WHERE clause has more than {} values after IN", kMaxValuesAfterIn);
  }
  return condition;
}

}  // namespace roundel::router::partiql
