#include "item/expression.h"

namespace roundel::item {

bool Call::operator==(const Call& other) const = default;
bool Condition::operator==(const Condition& other) const = default;

}  // namespace roundel::item
