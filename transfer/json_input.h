#pragma once

#include "item/key.h"
#include "transfer/input_file.h"
#include "transfer/record.h"

namespace roundel::transfer {

// Reads objects that follow each other or are in an array. Each is plain JSON or DynamoDB's, with
// or without {"Item": ...} around it. As no key is a map, the `key` tells which.
absl::Status ReadJson(InputFile& file, const item::KeySchema& key, const RecordVisitor& visit);

}  // namespace roundel::transfer
