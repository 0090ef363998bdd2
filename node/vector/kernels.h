// The loops over two vectors of equal length, in the widest instructions that the processor has.
// Any thread may call them.
#pragma once

#include <span>

namespace roundel::vector {

using Floats = std::span<const float>;

// These sum in floats, and so may overflow or underflow.
float QuickDot(Floats a, Floats b);
float QuickSquaredDistance(Floats a, Floats b);

// These sum in doubles, which no finite floats can make do either.
double Dot(Floats a, Floats b);
double SquaredDistance(Floats a, Floats b);

}  // namespace roundel::vector
