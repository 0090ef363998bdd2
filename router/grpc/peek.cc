#include "router/grpc/peek.h"

#include <google/protobuf/descriptor.h>

#include "base/bytes.h"
#include "router/scheduler.h"

namespace roundel::router::rpc {
namespace {

struct RawField {
  int number = 0;
  uint64_t integer = 0;
  std::string_view bytes;
  bool sized = false;
};

// Its number is zero at the end, and after a fault.
RawField NextField(ByteReader& reader) {
  if (reader.at_end()) return {};
  const uint64_t tag = reader.Varint();
  RawField field{.number = static_cast<int>(static_cast<uint32_t>(tag) >> 3),
                 .sized = (tag & 7) == 2};
  switch (tag & 7) {
    case 0:
      field.integer = reader.Varint();
      break;
    case 1:
      reader.Bytes(8);
      break;
    case 2:
      field.bytes = reader.Sized();
      break;
    case 5:
      reader.Bytes(4);
      break;
    default:
      reader.Fail();
  }
  return reader.ok() ? field : RawField{};
}

// Every request has its table in its first field, or in a message that is there.
std::string_view TableIn(const google::protobuf::Descriptor& type, std::string_view bytes,
                         int levels_left) {
  constexpr int kFieldsSearched = 16;
  ByteReader reader(bytes);
  RawField first = NextField(reader);
  for (int i = 0; i < kFieldsSearched && first.number > 1; ++i) first = NextField(reader);
  const google::protobuf::FieldDescriptor* field = type.FindFieldByNumber(1);
  if (first.number != 1 || field == nullptr) return {};
  if (field->name() == "table_name") return first.bytes;
  if (field->message_type() == nullptr) return TableInStatement(first.bytes);
  return levels_left > 0 ? TableIn(*field->message_type(), first.bytes, levels_left - 1) : "";
}

}  // namespace

Envelope PeekEnvelope(std::string_view bytes) {
  Envelope envelope;
  int parts = 0;
  ByteReader reader(bytes);
  for (RawField field = NextField(reader); field.number != 0; field = NextField(reader)) {
    if (field.number == v1::PipelineRequest::kTagFieldNumber) {
      envelope.tag = field.integer;
    } else if (field.number == v1::PipelineRequest::kTimeoutMillisFieldNumber) {
      envelope.timeout_millis = static_cast<uint32_t>(field.integer);
    } else if (const Method* method = field.sized ? MethodInField(field.number) : nullptr) {
      envelope.method = method;
      envelope.request = field.bytes;
      ++parts;
    }
  }
  envelope.whole = parts == 1 && reader.ok() && reader.at_end();
  return envelope;
}

std::string_view TakeField(std::string_view& message) {
  ByteReader reader(message);
  const size_t after = NextField(reader).number != 0 ? reader.rest().size() : 0;
  const std::string_view field = message.substr(0, message.size() - after);
  message.remove_prefix(field.size());
  return field;
}

std::string_view PeekTable(const Method& method, std::string_view request) {
  return TableIn(*method.request_field->message_type(), request, 2);
}

}  // namespace roundel::router::rpc
