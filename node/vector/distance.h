// How far apart two vectors are. The lower is always the nearer, so a dot product is negated.
#pragma once

#include <vector>

#include "item/vector.h"
#include "node/vector/kernels.h"

namespace roundel::vector {

class Point {
 public:
  Point() = default;
  explicit Point(std::vector<float> values);

  Floats values() const { return values_; }
  double length() const { return length_; }

  bool operator==(const Point&) const = default;

 private:
  std::vector<float> values_;
  double length_ = 0;
};

// As a search reports it. A vector of zeros is at right angles to every other.
double ExactDistance(item::Distance kind, const Point& a, const Point& b);

// In the same order but for rounding, and quicker. A Euclidean one is squared.
double QuickDistance(item::Distance kind, const Point& a, const Point& b);

}  // namespace roundel::vector
