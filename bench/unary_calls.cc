#include "bench/unary_calls.h"

#include <utility>

namespace roundel::bench {

UnaryCalls::UnaryCalls(std::unique_ptr<GrpcCalls> calls, const Connection& connection)
    : calls_(std::move(calls)),
      endpoints_(connection.endpoints.size()),
      awaited_(connection.slots) {}

void UnaryCalls::Start(Slot slot, std::string_view method,
                       const google::protobuf::MessageLite& request,
                       google::protobuf::MessageLite& response) {
  awaited_[slot] = {.response = &response};
  calls_->CallOnce(slot, started_++ % endpoints_, method, request);
}

std::optional<UnaryCalls::Ended> UnaryCalls::Next(Instant until) {
  while (std::optional<GrpcCalls::Event> event = calls_->Next(until)) {
    Awaited& awaited = awaited_[event->slot];
    if (event->kind == GrpcCalls::Event::Kind::kMessage) {
      awaited.parsed = awaited.response->ParseFromString(event->text);
      continue;
    }
    if (event->code == absl::StatusCode::kOk && !awaited.parsed) {
      event->code = absl::StatusCode::kInternal;
      event->text = "the response is missing or malformed";
    }
    return event;
  }
  return std::nullopt;
}

}  // namespace roundel::bench
