// What the two kinds of gRPC call share. No other file should include this, as it brings in gRPC.
#pragma once

#include <grpcpp/grpcpp.h>
#include <grpcpp/support/channel_arguments.h>

#include <memory>
#include <optional>
#include <string>

#include "base/time.h"
#include "client/security.h"

namespace roundel::bench {

// What differs between gRPC 1.51, which Debian has, and current releases.

// Does without gRPC's optional filters, but keeps deadlines, which older releases count as one.
inline void UseMinimalStack(grpc::ChannelArguments& arguments) {
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
#ifdef GRPC_ARG_ENABLE_DEADLINE_CHECKS
  arguments.SetInt(GRPC_ARG_ENABLE_DEADLINE_CHECKS, 1);
#endif
}

inline std::shared_ptr<grpc::Channel> OpenChannel(const std::string& endpoint,
                                                  const client::Security& security) {
  grpc::ChannelArguments arguments;
  // The generator shares its cores with what it measures, so it does without optional filters.
  UseMinimalStack(arguments);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // The default grows to two minutes, which would outlast the outage that it measures.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(endpoint, client::ChannelCredentialsFor(security), arguments);
}

struct QueueEvent {
  void* tag = nullptr;
  bool ok = false;
};

// The next event, or nothing once `until` has come.
inline std::optional<QueueEvent> NextEvent(grpc::CompletionQueue& queue, Instant until) {
  const Duration wait = until - std::chrono::steady_clock::now();
  const gpr_timespec deadline = wait > 0ns ? gpr_time_from_nanos(wait.count(), GPR_TIMESPAN)
                                           : gpr_inf_past(GPR_CLOCK_MONOTONIC);
  QueueEvent event;
  if (queue.AsyncNext(&event.tag, &event.ok, deadline) != grpc::CompletionQueue::GOT_EVENT) {
    return std::nullopt;
  }
  return event;
}

// Waits for the operations of calls that have been cancelled.
inline void Drain(grpc::CompletionQueue& queue) {
  queue.Shutdown();
  QueueEvent event;
  while (queue.Next(&event.tag, &event.ok)) {
  }
}

}  // namespace roundel::bench
