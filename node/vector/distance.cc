#include "node/vector/distance.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace roundel::vector {
namespace {

// Whether a sum of floats has lost nothing that matters to overflow or underflow.
bool IsSound(float sum) { return std::isfinite(sum) && std::abs(sum) > 1e-30F; }

double CosineDistance(double dot, double lengths) {
  return lengths == 0 ? 1 : std::clamp(1 - (dot / lengths), 0.0, 2.0);
}

}  // namespace

Point::Point(std::vector<float> values)
    : values_(std::move(values)), length_(std::sqrt(Dot(values_, values_))) {}

double ExactDistance(item::Distance kind, const Point& a, const Point& b) {
  const Floats x = a.values();
  const Floats y = b.values();
  if (kind == item::Distance::kEuclidean) return std::sqrt(SquaredDistance(x, y));
  if (kind == item::Distance::kDotProduct) return -Dot(x, y);
  // With one root and not two, a vector's distance from itself is exactly zero.
  return CosineDistance(Dot(x, y), std::sqrt(Dot(x, x) * Dot(y, y)));
}

double QuickDistance(item::Distance kind, const Point& a, const Point& b) {
  const Floats x = a.values();
  const Floats y = b.values();
  if (kind == item::Distance::kEuclidean) {
    const float sum = QuickSquaredDistance(x, y);
    return IsSound(sum) ? sum : SquaredDistance(x, y);
  }
  const float sum = QuickDot(x, y);
  const double dot = IsSound(sum) ? sum : Dot(x, y);
  return kind == item::Distance::kDotProduct ? -dot : CosineDistance(dot, a.length() * b.length());
}

}  // namespace roundel::vector
