// Planning finds the partition keys that a condition allows, and then the ranges that it allows
// under each. Neither step multiplies the condition out, so neither outgrows the statement.
#include "router/partiql/plan.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/status.h"
#include "item/key_condition.h"
#include "router/partiql/keys.h"

namespace roundel::router::partiql {
namespace {

absl::Status TooManyReads() {
  return Invalid("Too many decomposed read operations for a given query.");
}

// Nothing stands for any value.
using Candidates = std::optional<item::List>;

Candidates ValuesEqualTo(const item::Condition& test, const item::KeyAttribute& attribute) {
  if (test.op != item::Operator::kEqual && test.op != item::Operator::kIn) return std::nullopt;
  std::optional<item::KeyTerm> term = AsKeyTerm(test, attribute);
  if (!term) return std::nullopt;
  return std::move(term->values);
}

Candidates CandidatesFor(const item::KeyAttribute& attribute, const item::Condition& condition) {
  const bool any = condition.op == item::Operator::kOr;
  if (!any && condition.op != item::Operator::kAnd) return ValuesEqualTo(condition, attribute);
  Candidates all;
  for (const item::Condition& child : condition.children) {
    Candidates some = CandidatesFor(attribute, child);
    if (!some) {
      if (any) return std::nullopt;
    } else if (any && all) {
      std::ranges::move(*some, std::back_inserter(*all));
    } else if (!all || some->size() < all->size()) {
      all = std::move(some);
    }
  }
  return all;
}

// Distinct and ascending.
absl::StatusOr<item::List> SortPartitionKeys(const item::KeyAttribute& attribute, item::List keys) {
  for (const item::Value& key : keys) RETURN_IF_ERROR(CheckKeyType(attribute, key));
  std::ranges::sort(keys, [](const item::Value& left, const item::Value& right) {
    return std::is_lt(item::Compare(left, right));
  });
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  if (keys.size() > kMaxPartitionKeys) return TooManyReads();
  return keys;
}

struct Stretch {
  item::KeyRange range;
  // Every key in it satisfies the condition.
  bool exact = true;
};

struct Cover {
  // Disjoint and ascending.
  std::vector<Stretch> stretches;
  // Two alternatives asked for the same key.
  bool overlaps = false;
};

Cover Intersection(const Cover& left, const Cover& right) {
  Cover both;
  auto one = left.stretches.begin();
  auto two = right.stretches.begin();
  while (one != left.stretches.end() && two != right.stretches.end()) {
    const std::string& lower = std::max(one->range.lower, two->range.lower);
    const std::string& upper = std::min(one->range.upper, two->range.upper);
    if (lower < upper) both.stretches.push_back({{lower, upper}, one->exact && two->exact});
    ++(one->range.upper < two->range.upper ? one : two);
  }
  both.overlaps = !both.stretches.empty() && (left.overlaps || right.overlaps);
  return both;
}

// Finds the ranges under one partition key, and adds to the count of `sort_tests`.
class CoverFinder {
 public:
  static absl::StatusOr<Cover> Find(const Statement& select, const item::KeySchema& schema,
                                    const item::Value& partition_key, size_t& sort_tests) {
    item::KeyTerm partition{schema.partition.name, item::Operator::kEqual, {partition_key}};
    ASSIGN_OR_RETURN(item::KeyRange whole, item::RangeOf({{partition}}, schema));
    const CoverFinder finder(schema, std::move(partition), std::move(whole), sort_tests);
    const item::Condition& where = *select.where;
    if (where.op != item::Operator::kOr) return finder.Of(where);
    // To sort, DynamoDB reads each of the outermost alternatives apart.
    return finder.OfAny(where.children, /*merges_filters=*/select.order.empty() || !schema.sort);
  }

 private:
  CoverFinder(const item::KeySchema& schema, item::KeyTerm partition, item::KeyRange whole,
              size_t& sort_tests)
      : schema_(schema),
        partition_(std::move(partition)),
        whole_(std::move(whole)),
        sort_tests_(sort_tests) {}

  absl::StatusOr<Cover> Of(const item::Condition& condition) const {
    if (condition.op == item::Operator::kAnd) return OfAll(condition.children);
    if (condition.op == item::Operator::kOr) return OfAny(condition.children);
    if (const Candidates keys = ValuesEqualTo(condition, schema_.partition)) {
      const size_t mentions = std::ranges::count(*keys, partition_.values.front());
      if (mentions == 0) return Cover();
      return Cover{.stretches = {{whole_}}, .overlaps = mentions > 1};
    }
    if (schema_.sort) {
      if (const auto term = AsKeyTerm(condition, *schema_.sort)) return OfSortTerm(*term);
    }
    return Cover{{{whole_, /*exact=*/false}}};
  }

  absl::StatusOr<Cover> OfAll(const std::vector<item::Condition>& conditions) const {
    Cover cover{{{whole_}}};
    for (const item::Condition& condition : conditions) {
      ASSIGN_OR_RETURN(const Cover part, Of(condition));
      cover = Intersection(cover, part);
      if (cover.stretches.empty()) break;
    }
    return cover;
  }

  absl::StatusOr<Cover> OfAny(const std::vector<item::Condition>& conditions,
                              bool merges_filters = true) const {
    std::vector<Stretch> stretches;
    bool overlaps = false;
    for (const item::Condition& condition : conditions) {
      ASSIGN_OR_RETURN(Cover part, Of(condition));
      std::ranges::move(part.stretches, std::back_inserter(stretches));
      overlaps = overlaps || part.overlaps;
    }
    Cover cover = Union(std::move(stretches), merges_filters);
    cover.overlaps = cover.overlaps || overlaps;
    return cover;
  }

  absl::StatusOr<Cover> OfSortTerm(const item::KeyTerm& term) const {
    std::vector<item::KeyTerm> alternatives;
    for (const item::Value& value : term.values) {
      RETURN_IF_ERROR(CheckKeyType(*schema_.sort, value));
      if (term.op != item::Operator::kIn) continue;
      alternatives.push_back({term.attribute, item::Operator::kEqual, {value}});
    }
    if (term.op != item::Operator::kIn) alternatives.push_back(term);
    sort_tests_ += alternatives.size();
    if (sort_tests_ > kMaxSortKeyTests) return TooManyReads();

    std::vector<Stretch> stretches;
    for (const item::KeyTerm& alternative : alternatives) {
      ASSIGN_OR_RETURN(item::KeyRange range, item::RangeOf({{partition_, alternative}}, schema_));
      if (range.lower < range.upper) stretches.push_back({std::move(range)});
    }
    return Union(std::move(stretches));
  }

  // Stretches that only touch stay apart, so that a single key stays a get. With
  // `merges_filters`, two that only filter the whole partition do not count as overlapping.
  Cover Union(std::vector<Stretch> stretches, bool merges_filters = true) const {
    std::ranges::stable_sort(stretches, [](const Stretch& left, const Stretch& right) {
      return left.range.lower < right.range.lower;
    });
    Cover cover;
    for (Stretch& next : stretches) {
      if (cover.stretches.empty() || cover.stretches.back().range.upper <= next.range.lower) {
        cover.stretches.push_back(std::move(next));
        continue;
      }
      Stretch& last = cover.stretches.back();
      if (!merges_filters || !OnlyFilters(last) || !OnlyFilters(next)) cover.overlaps = true;
      last.range.upper = std::max(last.range.upper, next.range.upper);
      last.exact = last.exact && next.exact;
    }
    return cover;
  }

  bool OnlyFilters(const Stretch& stretch) const {
    return !stretch.exact && stretch.range == whole_;
  }

  const item::KeySchema& schema_;
  item::KeyTerm partition_;
  item::KeyRange whole_;
  size_t& sort_tests_;
};

// Whether an alternative has anything but one plain test of the sort key. DynamoDB then does not
// divide the statement into reads, so it finds no fault with overlaps or a partition key's type.
bool HasComplexSortTest(const item::Condition& condition, const item::KeyAttribute& sort) {
  const auto mentions = [&sort](const item::Condition& part) {
    return std::ranges::count(item::AttributesIn(part), sort.name) > 0;
  };
  if (condition.op != item::Operator::kAnd && condition.op != item::Operator::kOr) {
    return mentions(condition) && !AsKeyTerm(condition, sort);
  }
  if (condition.op == item::Operator::kAnd &&
      std::ranges::count_if(condition.children, mentions) > 1) {
    return true;
  }
  return std::ranges::any_of(condition.children, [&sort](const item::Condition& child) {
    return HasComplexSortTest(child, sort);
  });
}

absl::Status CheckNoKeyIsNegated(const item::Condition& condition, const item::KeySchema& schema) {
  if (condition.op == item::Operator::kNot) return item::CheckFilterSparesKey(condition, schema);
  for (const item::Condition& child : condition.children) {
    RETURN_IF_ERROR(CheckNoKeyIsNegated(child, schema));
  }
  return absl::OkStatus();
}

// DynamoDB leaves a negated key in a Query's filter if it cannot part it from another attribute.
absl::Status CheckFilters(const item::Condition& where, const item::KeySchema& schema) {
  if (where.op != item::Operator::kAnd) return absl::OkStatus();
  const auto is_key = [&schema](std::string_view name) { return schema.Has(name); };
  for (const item::Condition& part : where.children) {
    if (std::ranges::all_of(item::AttributesIn(part), is_key)) continue;
    if (!CandidatesFor(schema.partition, part)) RETURN_IF_ERROR(CheckNoKeyIsNegated(part, schema));
  }
  return absl::OkStatus();
}

absl::Status CheckOrder(const Statement& select, const item::KeySchema& schema,
                        const Candidates& partition_keys) {
  if (select.order.empty()) return absl::OkStatus();
  if (!select.where) {
    return Invalid("Must have WHERE clause in the statement when using ORDER BY clause.");
  }
  if (!partition_keys) {
    return Invalid(
        "Must have at least one non-optional hash key condition in WHERE clause when using ORDER "
        "BY clause.");
  }
  for (const Ordering& ordering : select.order) {
    if (schema.Has(ordering.attribute)) continue;
    return Invalid("Variable reference {} in ORDER BY clause must be part of the primary key",
                   ordering.attribute);
  }
  if (partition_keys->size() > 1 && select.order.front().attribute != schema.partition.name) {
    return Invalid(
        "Must have hash key in ORDER BY clause when more than one hash key condition specified in "
        "WHERE clause.");
  }
  return absl::OkStatus();
}

bool Descends(const Statement& select, const item::KeyAttribute& attribute) {
  const auto ordering = std::ranges::find(select.order, attribute.name, &Ordering::attribute);
  return ordering != select.order.end() && ordering->descending;
}

}  // namespace

bool Confines(const item::Condition& where, const item::KeyAttribute& partition_key) {
  return CandidatesFor(partition_key, where).has_value();
}

absl::StatusOr<Plan> PlanOf(const Statement& select, const item::KeySchema& schema) {
  Candidates partition_keys;
  if (select.where) partition_keys = CandidatesFor(schema.partition, *select.where);
  const bool lenient =
      partition_keys && schema.sort && HasComplexSortTest(*select.where, *schema.sort);
  if (lenient) {
    std::erase_if(*partition_keys, [&schema](const item::Value& key) {
      return key.type() != schema.partition.type;
    });
  }
  if (partition_keys) {
    ASSIGN_OR_RETURN(partition_keys, SortPartitionKeys(schema.partition, *partition_keys));
  }
  RETURN_IF_ERROR(CheckOrder(select, schema, partition_keys));
  if (!partition_keys) return Plan{.scans = true, .filters = select.where.has_value()};

  RETURN_IF_ERROR(CheckFilters(*select.where, schema));
  if (Descends(select, schema.partition)) std::ranges::reverse(*partition_keys);
  Plan plan{.backward = schema.sort && Descends(select, *schema.sort)};
  size_t sort_tests = 0;
  for (const item::Value& partition_key : *partition_keys) {
    ASSIGN_OR_RETURN(Cover cover, CoverFinder::Find(select, schema, partition_key, sort_tests));
    if (cover.overlaps && !lenient) {
      return Invalid("Overlapping conditions with range keys are not supported in where clause");
    }
    if (plan.backward) std::ranges::reverse(cover.stretches);
    for (Stretch& stretch : cover.stretches) {
      plan.ranges.push_back(std::move(stretch.range));
      plan.filters = plan.filters || !stretch.exact;
    }
  }
  return plan;
}

}  // namespace roundel::router::partiql
