// DynamoDB's limits on items, keys and expressions.
#pragma once

#include <cstddef>

namespace roundel::item {

inline constexpr size_t kMaxItemBytes = size_t{400} * 1024;
// In a list, a set of one empty string counts as one byte and is encoded in three. Only attributes
// with names of one byte do worse, and there are few such names.
inline constexpr size_t kMaxEncodedItemBytes = (3 * kMaxItemBytes) + 1024;
inline constexpr size_t kMaxAttributeNameBytes = 65535;
// An attribute's own value is at level 1, the elements of a list or map one level further down.
inline constexpr size_t kMaxNesting = 32;

inline constexpr size_t kMaxTransactionItems = 100;
inline constexpr size_t kMaxTransactionBytes = size_t{4} * 1024 * 1024;

inline constexpr size_t kMaxPartitionKeyBytes = 2048;
inline constexpr size_t kMaxSortKeyBytes = 1024;

inline constexpr size_t kMaxExpressionBytes = 4096;
inline constexpr size_t kMaxPlaceholderBytes = 255;
inline constexpr size_t kMaxSubstitutionBytes = size_t{2} * 1024 * 1024;
inline constexpr size_t kMaxOperators = 300;
inline constexpr size_t kMaxInOperands = 100;

}  // namespace roundel::item
