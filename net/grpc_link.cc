#include "net/grpc_link.h"

#include "base/check.h"
#include "base/log.h"

namespace roundel::net {
namespace {

// Hands the string's own memory to gRPC.
grpc::ByteBuffer ToBuffer(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  const grpc::Slice slice(
      owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
      owned);
  return {&slice, 1};
}

// Copies only a message that arrived in pieces.
grpc::Slice ToSlice(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  CHECK(buffer.TrySingleSlice(&slice).ok() || buffer.DumpToSingleSlice(&slice).ok(),
        "gRPC delivered no message");
  return slice;
}

}  // namespace

void GrpcLink::Open() {
  call_->Read(incoming_, reading_.Begin());
  WriteNext();
}

void GrpcLink::Cut() {
  MarkClosed();
  if (call_) call_->Cancel();
}

void GrpcLink::Send(std::string frame) {
  CHECK(frame.size() <= kMaxFrameBytes, "frame too large");
  std::unique_lock lock(mu_);
  if (closed_) return;
  if (queued_bytes_ + frame.size() > kMaxQueuedBytes) {
    lock.unlock();
    LogWarning("closing a link whose peer is {} MiB behind", kMaxQueuedBytes >> 20);
    Close();
    return;
  }
  queued_bytes_ += frame.size();
  if (!messages_.empty() && messages_.back().size() + frame.size() <= kMaxFrameBytes) {
    messages_.back() += frame;
  } else {
    messages_.push_back(std::move(frame));
  }
  if (std::exchange(write_due_, true)) return;
  lock.unlock();

  Loop::Work write = [self = shared_from_this()] { self->WriteNext(); };
  if (loop_.IsCurrent()) {
    loop_.Defer(std::move(write));
  } else {
    loop_.Post(std::move(write));
  }
}

void GrpcLink::Close() {
  if (MarkClosed()) loop_.Post([self = shared_from_this()] { self->Cut(); });
}

// Returns whether the link was open.
bool GrpcLink::MarkClosed() {
  const std::lock_guard lock(mu_);
  messages_.clear();
  queued_bytes_ = 0;
  return !closed_.exchange(true);
}

void GrpcLink::WriteNext() {
  std::unique_lock lock(mu_);
  if (closed_) return;
  queued_bytes_ -= std::exchange(bytes_in_flight_, 0);
  write_due_ = !messages_.empty();
  if (!write_due_) return;
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  lock.unlock();

  bytes_in_flight_ = message.size();
  call_->Write(ToBuffer(std::move(message)), writing_.Begin());
}

void GrpcLink::OnOpened(bool ok) {
  if (ok) {
    Open();
  } else {
    OnEnded();
  }
}

void GrpcLink::OnRead(bool ok) {
  if (!ok || closed_) {
    OnEnded();
    return;
  }
  const grpc::Slice message = ToSlice(incoming_);
  incoming_.Clear();
  handler_.OnFrame(self_, {reinterpret_cast<const char*>(message.begin()), message.size()});
  call_->Read(incoming_, reading_.Begin());
}

void GrpcLink::OnWritten(bool ok) {
  if (ok) {
    WriteNext();
  } else {
    Cut();  // The read now fails too.
  }
}

void GrpcLink::OnEnded() {
  Cut();
  handler_.OnClosed(self_);
}

// May destroy the link.
void GrpcLink::EndOperation() {
  if (--operations_ > 0) return;
  call_.reset();
  self_.reset();
}

void* GrpcLink::Operation::Begin() {
  if (link_.operations_++ == 0) link_.self_ = link_.shared_from_this();
  return tag();
}

void GrpcLink::Operation::Done(bool ok) {
  (link_.*then_)(ok);
  link_.EndOperation();
}

void GrpcLink::Operation::Discard() {
  link_.Cut();
  link_.EndOperation();
}

}  // namespace roundel::net
