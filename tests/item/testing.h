// Short ways to write values and expressions in tests, and random ones.
#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/placeholders.h"
#include "item/value.h"

namespace roundel::item {

inline Number N(std::string_view text) { return Number::Parse(text).value(); }
inline Value SS(std::vector<std::string> members) {
  return StringSet::Of(std::move(members)).value();
}
inline Value NS(std::vector<Number> members) { return NumberSet::Of(std::move(members)).value(); }
inline Value BS(std::vector<Binary> members) { return BinarySet::Of(std::move(members)).value(); }

// A null at the given level.
inline Value NestedTo(size_t level) {
  Value value;
  while (--level > 0) {
    if (level % 2 == 0) {
      value = List{value};
    } else {
      value = Map{{"k", value}};
    }
  }
  return value;
}

inline std::string Repeat(std::string_view text, size_t times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

inline std::string Hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return hex;
}

// "" for success, and otherwise the message of what must be a refusal.
inline std::string Refusal(const absl::Status& status) {
  EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  return std::string(MessageOf(status));
}
template <typename T>
std::string Refusal(const absl::StatusOr<T>& result) {
  return Refusal(result.status());
}

inline void PrintTo(const Number& number, std::ostream* out) { *out << number.ToString(); }
inline void PrintTo(const Binary& binary, std::ostream* out) { *out << Hex(binary.bytes); }
template <typename Member>
void PrintTo(const Set<Member>& set, std::ostream* out) {
  *out << testing::PrintToString(set.members());
}
inline void PrintTo(const Value& value, std::ostream* out);
inline void PrintTo(const Map& map, std::ostream* out) {
  *out << "{";
  for (const auto& [name, value] : map)
    *out << name << ": " << testing::PrintToString(value) << " ";
  *out << "}";
}
inline void PrintTo(const Value& value, std::ostream* out) {
  *out << NameOf(value.type()) << " ";
  std::visit([out](const auto& content) { *out << testing::PrintToString(content); },
             value.variant());
}

// Defines what the tables of cases use.
inline Placeholders SamplePlaceholders() {
  return Placeholders::Create({{"#a", "a"}, {"#dotted", "x.y"}, {"#status", "status"}},
                              {{":one", N("1")},
                               {":two", N("2")},
                               {":big", N("9.9E125")},
                               {":x", "x"},
                               {":he", "he"},
                               {":empty", ""},
                               {":type", "SS"},
                               {":bin", Binary{"\x01"}},
                               {":true", true},
                               {":null", Null()},
                               {":ss", SS({"x", "y"})},
                               {":ns", NS({N("1"), N("3")})},
                               {":list", List{"x"}},
                               {":map", Map{{"k", N("1")}}},
                               {":deep", NestedTo(32)}})
      .value();
}

// Draws from few names and few bytes, so that values and paths often meet.
// --gtest_random_seed=N chooses another seed.
class Seeded : public testing::Test {
 protected:
  size_t Below(size_t bound) { return random_() % bound; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }

  template <typename Make>
  auto Several(size_t fewest, size_t most, Make make) {
    std::vector<decltype(make())> made(fewest + Below(most - fewest + 1));
    for (auto& element : made) element = make();
    return made;
  }

  std::string AnyName() { return {static_cast<char>('a' + Below(3))}; }

  std::string AnyBytes(size_t fewest) {
    const auto bytes =
        Several(fewest, 3, [&] { return std::string_view("\0\1a\xfe\xff", 5)[Below(5)]; });
    return {bytes.begin(), bytes.end()};
  }

  // Favours zeros and nines, which make long carries, and the ends of the range.
  Number AnyNumber() {
    if (OneIn(3)) return Number(static_cast<int64_t>(Below(5)) - 2);
    const auto digits =
        Several(0, OneIn(2) ? 3 : 37, [&] { return "0009990123456789"[Below(16)]; });
    const std::vector<int64_t> exponents = {
        -130, -129, -37, -2, -1, 0, 1, 2, 37, 124, 125, static_cast<int64_t>(Below(256)) - 130};
    const bool negative = OneIn(2);
    const std::string all = "1599"[Below(4)] + std::string(digits.begin(), digits.end());
    return Number::FromDigits(negative, all, exponents[Below(exponents.size())]).value();
  }

  // Never empty.
  Value AnyScalar(Type type) {
    if (type == Type::kNumber) return AnyNumber();
    return type == Type::kString ? Value(AnyBytes(1)) : Value(Binary{AnyBytes(1)});
  }

  Type AnyScalarType() {
    return std::vector{Type::kString, Type::kNumber, Type::kBinary}[Below(3)];
  }

  template <typename Make>
  Value AnySet(Make make) {
    using SetType = Set<decltype(make())>;
    SetType set = SetType::Of({make()}).value();
    while (OneIn(2)) set = set.With(SetType::Of({make()}).value());
    return set;
  }

  Value AnyValue(int levels = 3) {
    if (levels > 1 && OneIn(2)) {
      if (OneIn(2)) return AnyItem(levels - 1);
      return Several(0, 3, [&] { return AnyValue(levels - 1); });
    }
    switch (Below(8)) {
      case 0:
        return OneIn(2) ? Value() : Value(OneIn(2));
      case 1:
        return AnySet([&] { return AnyBytes(0); });
      case 2:
        return AnySet([&] { return AnyNumber(); });
      case 3:
        return AnySet([&] { return Binary{AnyBytes(0)}; });
      default:
        return AnyScalar(AnyScalarType());
    }
  }

  Item AnyItem(int levels = 3) {
    return Item(Several(0, 5, [&] { return Attribute{AnyName(), AnyValue(levels)}; }));
  }

  // Changes, inserts or removes one byte.
  std::string Mutated(std::string text, std::string_view alphabet) {
    const size_t place = Below(text.size() + 1);
    const size_t removed = Below(2);
    return text.replace(place, removed, Below(2), alphabet[Below(alphabet.size())]);
  }

 private:
  const int seed_ = GTEST_FLAG_GET(random_seed);
  const testing::ScopedTrace trace_{__FILE__, __LINE__, fmt::format("seed {}", seed_)};
  std::mt19937_64 random_{static_cast<uint64_t>(seed_)};
};

}  // namespace roundel::item
