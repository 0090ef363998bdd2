// What differs between protobuf 3.21, which Debian has, and current releases.
//
// Descriptors give their names as std::string in the one and as std::string_view in the other, so
// callers take them as std::string_view.
#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/stubs/common.h>

namespace roundel {

// A message that keeps its fields on the arena too.
template <typename Message>
Message* NewMessage(google::protobuf::Arena& arena) {
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  return google::protobuf::Arena::Create<Message>(&arena);
#else
  return google::protobuf::Arena::CreateMessage<Message>(&arena);
#endif
}

// Makes a JsonPrintOptions print the fields that have their default values.
void PrintDefaultValues(auto& options) {
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
}

}  // namespace roundel
