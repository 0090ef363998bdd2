#include "node/vector/kernels.h"

#include <cstddef>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "node/vector/kernels.cc"
#include <hwy/foreach_target.h>
// It must come second.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace roundel::vector::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadAs(Tag tag, const float* from) {
  if constexpr (sizeof(hn::TFromD<Tag>) == sizeof(float)) {
    return hn::LoadU(tag, from);
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), from));
  }
}

template <bool kOfDifferences, typename Tag>
HWY_INLINE hn::Vec<Tag> AddTerms(Tag tag, const float* a, const float* b, hn::Vec<Tag> sums) {
  if constexpr (kOfDifferences) {
    const auto difference = hn::Sub(LoadAs(tag, a), LoadAs(tag, b));
    return hn::MulAdd(difference, difference, sums);
  } else {
    return hn::MulAdd(LoadAs(tag, a), LoadAs(tag, b), sums);
  }
}

// Of the products, or of the squares of the differences.
template <typename Sum, bool kOfDifferences>
HWY_INLINE Sum SumOf(const float* a, const float* b, size_t count) {
  const hn::ScalableTag<Sum> tag;
  const size_t lanes = hn::Lanes(tag);
  // Two, so that each addition need not wait for the last.
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  size_t i = 0;
  for (; i + (2 * lanes) <= count; i += 2 * lanes) {
    even = AddTerms<kOfDifferences>(tag, a + i, b + i, even);
    odd = AddTerms<kOfDifferences>(tag, a + i + lanes, b + i + lanes, odd);
  }
  Sum sum = hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd)));
  for (; i < count; ++i) {
    const Sum x = a[i];
    const Sum y = b[i];
    sum += kOfDifferences ? (x - y) * (x - y) : x * y;
  }
  return sum;
}

float FloatProducts(const float* a, const float* b, size_t count) {
  return SumOf<float, false>(a, b, count);
}
float FloatSquares(const float* a, const float* b, size_t count) {
  return SumOf<float, true>(a, b, count);
}
double DoubleProducts(const float* a, const float* b, size_t count) {
  return SumOf<double, false>(a, b, count);
}
double DoubleSquares(const float* a, const float* b, size_t count) {
  return SumOf<double, true>(a, b, count);
}

}  // namespace roundel::vector::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roundel::vector {

HWY_EXPORT(FloatProducts);
HWY_EXPORT(FloatSquares);
HWY_EXPORT(DoubleProducts);
HWY_EXPORT(DoubleSquares);

float QuickDot(Floats a, Floats b) {
  return HWY_DYNAMIC_DISPATCH(FloatProducts)(a.data(), b.data(), a.size());
}

float QuickSquaredDistance(Floats a, Floats b) {
  return HWY_DYNAMIC_DISPATCH(FloatSquares)(a.data(), b.data(), a.size());
}

double Dot(Floats a, Floats b) {
  return HWY_DYNAMIC_DISPATCH(DoubleProducts)(a.data(), b.data(), a.size());
}

double SquaredDistance(Floats a, Floats b) {
  return HWY_DYNAMIC_DISPATCH(DoubleSquares)(a.data(), b.data(), a.size());
}

}  // namespace roundel::vector
#endif
