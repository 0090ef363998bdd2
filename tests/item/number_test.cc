#include "item/number.h"

#include <boost/multiprecision/cpp_int.hpp>
#include <limits>

#include "tests/item/testing.h"

namespace roundel::item {
namespace {

using testing::StartsWith;

constexpr const char* kOverflow = "Number overflow.";
constexpr const char* kUnderflow = "Number underflow.";
constexpr const char* kTooPrecise = "Attempting to store more than 38 significant digits";

TEST(Number, PrintsNormalised) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"0", "0"},
      {"-0.000", "0"},
      {"0e125", "0"},
      {"+007", "7"},
      {"0042.1200", "42.12"},
      {".5", "0.5"},
      {"5.", "5"},
      {"-1.5E2", "-150"},
      {"25e-4", "0.0025"},
      {"1e+00000000000000000000002", "100"},
      {"1E125", "1" + Repeat("0", 125)},
      {"1E-130", "0." + Repeat("0", 129) + "1"},
      {Repeat("9", 38) + "000", Repeat("9", 38) + "000"},
      {"0." + Repeat("0", 100000) + "1e100001", "1"},
  };
  for (const auto& [text, printed] : cases) EXPECT_EQ(N(text).ToString(), printed);
  EXPECT_EQ(Number(std::numeric_limits<int64_t>::min()).ToString(), "-9223372036854775808");
}

TEST(Number, RefusesWhatIsNoNumber) {
  for (const std::string text :
       {"", "-", ".", "abc", "1.2.3", " 1", "1 ", "0x10", "1e", "e1", "--1", "1e+-1", "1e1.5",
        "NaN", "Infinity", "1e9223372036854775808"}) {
    EXPECT_EQ(Refusal(Number::Parse(text)),
              "The parameter cannot be converted to a numeric value: " + text);
  }
  EXPECT_LT(Refusal(Number::Parse(Repeat("é", 100000))).size(), 1000);
}

TEST(Number, RefusesWhatIsOutOfRange) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1E126", kOverflow},
      {"-10E125", kOverflow},
      {"0e126", kOverflow},
      {"1e2147483648", kOverflow},
      {"1000e9223372036854775807", kOverflow},
      {Repeat("1", 1000000), kOverflow},
      {"0.9E-130", kUnderflow},
      {"0e-131", kUnderflow},
      {"0.0001e-9223372036854775807", kUnderflow},
      {Repeat("1", 39), kTooPrecise},
      {"1." + Repeat("0", 37) + "1", kTooPrecise},
  };
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(Refusal(Number::Parse(text)), StartsWith(error)) << text.substr(0, 50);
  }
}

TEST(Number, SizeCountsWholeAndFractionalDigitsApart) {
  const std::vector<std::pair<std::string, size_t>> cases = {
      {"0", 1},     {"7", 2},
      {"77", 2},    {"777", 3},
      {"7000", 2},  {"7070", 3},
      {"7E125", 2}, {"7.7", 3},
      {"0.77", 2},  {"0.0007", 2},
      {"700.7", 4}, {"-77", 3},
      {"7.007", 4}, {Repeat("7", 38), 20},
  };
  for (const auto& [text, size] : cases) EXPECT_EQ(N(text).Size(), size) << text;
}

// The model: an integer count of 1E-170, which is smaller than any digit of any Number.
using Scaled = boost::multiprecision::cpp_int;
constexpr int kScale = 170;

Scaled ScaledOf(const Number& number) {
  std::string text = number.ToString();
  const size_t point = std::min(text.find('.'), text.size());
  text.erase(point, 1);
  text.resize(point + kScale, '0');
  const size_t first = text.find_first_not_of("-0");
  const Scaled magnitude(first == std::string::npos ? "0" : text.substr(first));
  return text.front() == '-' ? Scaled(-magnitude) : magnitude;
}

std::string FaultOf(const Scaled& exact) {
  if (exact == 0) return "";
  const std::string digits = Scaled(abs(exact)).str();
  if (digits.size() > kScale + 126) return kOverflow;
  if (digits.size() <= kScale - 130) return kUnderflow;
  return digits.find_last_not_of('0') >= 38 ? kTooPrecise : "";
}

using NumberProperty = Seeded;

TEST_F(NumberProperty, AgreesWithBigIntegers) {
  std::set<std::string> faults_seen;
  const auto expect_agrees = [&](const absl::StatusOr<Number>& result, const Scaled& exact) {
    const std::string fault = FaultOf(exact);
    faults_seen.insert(fault);
    ASSERT_EQ(result.ok(), fault.empty()) << result.status();
    ASSERT_THAT(Refusal(result), StartsWith(fault));
    ASSERT_TRUE(!result.ok() || (ScaledOf(*result) == exact && N(result->ToString()) == *result));
  };
  for (int round = 0; round < 5000 && !HasFailure(); ++round) {
    const Number a = AnyNumber();
    const Number b = AnyNumber();
    SCOPED_TRACE(a.ToString() + " and " + b.ToString());
    const Scaled exact_a = ScaledOf(a);
    const Scaled exact_b = ScaledOf(b);
    EXPECT_EQ(a < b, exact_a < exact_b);
    EXPECT_EQ(a == b, exact_a == exact_b);
    expect_agrees(a.Plus(b), exact_a + exact_b);
    expect_agrees(a.Minus(b), exact_a - exact_b);
  }
  EXPECT_THAT(faults_seen, testing::UnorderedElementsAre("", kOverflow, kUnderflow, kTooPrecise));
}

}  // namespace
}  // namespace roundel::item
