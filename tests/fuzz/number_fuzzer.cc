// The input is two numbers with a space between.
#include "base/check.h"
#include "item/number.h"
#include "item/ordered.h"
#include "net/http/text.h"
#include "tests/fuzz/fuzz.h"

namespace roundel {
namespace {

using item::Number;

std::string CheckedKeyOf(const Number& number) {
  CHECK(Number::Parse(number.ToString()) == absl::StatusOr<Number>(number), "printing changed it");
  std::string key;
  item::AppendOrderedNumber(key, number);
  ByteReader reader(key);
  CHECK(item::ReadOrderedNumber(reader) == number && reader.rest().empty(), "its key changed it");
  return key;
}

}  // namespace

void Fuzz(std::string_view input) {
  const absl::StatusOr<Number> a = Number::Parse(net::http::TakeUntil(input, ' '));
  const absl::StatusOr<Number> b = Number::Parse(input);
  if (!a.ok() || !b.ok()) return;
  CHECK((CheckedKeyOf(*a) <=> CheckedKeyOf(*b)) == (*a <=> *b), "keys sort unlike their numbers");

  const absl::StatusOr<Number> sum = a->Plus(*b);
  CHECK(sum == b->Plus(*a), "addition does not commute");
  if (!sum.ok()) return;
  CHECK(sum->Minus(*b) == a, "a sum was rounded");
  CHECK((*sum <=> *a) == (*b <=> Number()), "a sum lies on the wrong side");
}

}  // namespace roundel
