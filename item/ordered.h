// Encodings of strings, binaries and numbers that sort as the values do and delimit themselves,
// so that a run of them sorts as a tuple (docs/item-format.md). None is all 0xff bytes.
#pragma once

#include <string>

#include "base/bytes.h"
#include "item/value.h"

namespace roundel::item {

// The type, which is not written, must be S, N or B. Malformed input fails the reader.
void AppendOrdered(std::string& out, const Value& value);
Value ReadOrdered(ByteReader& reader, Type type);

// How exactly those strings or binaries begin that begin with `prefix`.
void AppendOrderedPrefix(std::string& out, const Value& prefix);

void AppendOrderedNumber(std::string& out, const Number& number);
Number ReadOrderedNumber(ByteReader& reader);

}  // namespace roundel::item
