#include "node/inbox.h"

namespace roundel::node {
namespace {

bool IsForNode(const wire::Request& request) {
  return request.has_describe_node() || request.has_bootstrap() || request.has_copy_catalog() ||
         request.has_describe_load() || request.has_recover();
}

}  // namespace

Inbox::Inbox(const ReplicaLoops& loops, size_t own, Senders& senders,
             std::function<void(Call)> handle_on_main)
    : loops_(loops), own_(own), senders_(senders), handle_on_main_(std::move(handle_on_main)) {}

void Inbox::OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) {
  wire::Frame frame;
  // Closing the link makes its sender try again later, which bounds what a slow loop is owed.
  if (forwarded_bytes_ > net::kMaxQueuedBytes ||
      !frame.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    link->Close();
    return;
  }
  std::vector<std::shared_ptr<cluster::FrameWriter>>& writers = writers_[link.get()];
  while (writers.size() < loops_.size()) {
    writers.push_back(std::make_shared<cluster::FrameWriter>(loops_[writers.size()].loop(), link));
  }
  Screen(*link, frame, *writers[own_]);
  if (loops_.size() == 1) {
    Deliver(own_, frame, writers[own_]);
    return;
  }

  std::vector<wire::Frame> parts(loops_.size());
  for (wire::RaftMessage& message : *frame.mutable_raft()) {
    parts[loops_.IndexOf({message.partition()})].mutable_raft()->Add(std::move(message));
  }
  for (wire::Request& request : *frame.mutable_requests()) {
    const size_t loop = IsForNode(request) ? 0 : loops_.IndexOf({request.partition()});
    parts[loop].mutable_requests()->Add(std::move(request));
  }
  for (size_t loop = 0; loop < parts.size(); ++loop) {
    const size_t size = loop == own_ ? 0 : parts[loop].ByteSizeLong();
    if (size == 0) continue;
    forwarded_bytes_ += size;
    loops_[loop].loop().Post(
        [this, loop, size, part = std::move(parts[loop]), writer = writers[loop]]() mutable {
          Deliver(loop, part, writer);
          forwarded_bytes_ -= size;
        });
  }
  Deliver(own_, parts[own_], writers[own_]);
}

void Inbox::OnClosed(const std::shared_ptr<net::Link>& link) {
  senders_.OnClosed(*link);
  writers_.erase(link.get());
}

void Inbox::Screen(const net::Link& link, wire::Frame& frame, cluster::FrameWriter& writer) {
  const Senders::Standing standing = senders_.Judge(link, frame, loops_[own_].loop().Now());
  if (standing == Senders::Standing::kTrusted) return;
  const bool too_old = standing == Senders::Standing::kTooOld;
  frame.clear_raft();
  google::protobuf::RepeatedPtrField<wire::Request> requests;
  requests.Swap(frame.mutable_requests());
  for (wire::Request& request : requests) {
    if (!too_old && IsForNode(request)) {
      frame.mutable_requests()->Add(std::move(request));
      continue;
    }
    // INVALID says that nothing was changed, which an earlier attempt may belie.
    wire::Reply reply = too_old && !request.repeated()
                            ? ReplyOf(wire::INVALID, senders_.Refusal(frame))
                            : ReplyOf(wire::NOT_READY);
    reply.set_call(request.call());
    writer.Add(reply);
  }
}

void Inbox::Deliver(size_t loop, wire::Frame& frame,
                    const std::shared_ptr<cluster::FrameWriter>& writer) {
  for (wire::RaftMessage& message : *frame.mutable_raft()) {
    loops_[loop].Receive(std::move(message));
  }
  for (wire::Request& request : *frame.mutable_requests()) {
    Caller caller(writer, request.call());
    Call call{std::move(request), std::move(caller)};
    if (IsForNode(call.request)) {
      handle_on_main_(std::move(call));
    } else {
      loops_[loop].Handle(std::move(call));
    }
  }
}

}  // namespace roundel::node
