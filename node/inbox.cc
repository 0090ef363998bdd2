#include "node/inbox.h"

namespace roundel::node {
namespace {

bool IsForNode(const wire::Request& request) {
  return request.has_describe_node() || request.has_bootstrap() || request.has_copy_catalog() ||
         request.has_describe_load() || request.has_recover();
}

}  // namespace

Inbox::Inbox(const Shards& shards, size_t own, Senders& senders,
             std::function<void(Call)> handle_at_home)
    : shards_(shards), own_(own), senders_(senders), handle_at_home_(std::move(handle_at_home)) {}

void Inbox::OnFrame(const std::shared_ptr<net::Link>& link, std::string_view bytes) {
  wire::Frame frame;
  // Closing the link makes its sender try again later, which bounds what a slow shard is owed.
  if (forwarded_bytes_ > net::kMaxQueuedBytes ||
      !frame.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    link->Close();
    return;
  }
  std::vector<std::shared_ptr<cluster::Outlet>>& outlets = outlets_[link.get()];
  while (outlets.size() < shards_.size()) {
    outlets.push_back(std::make_shared<cluster::Outlet>(shards_[outlets.size()].loop(), link));
  }
  Screen(*link, frame, *outlets[own_]);
  if (shards_.size() == 1) {
    Deliver(own_, frame, outlets[own_]);
    return;
  }

  std::vector<wire::Frame> parts(shards_.size());
  for (wire::RaftMessage& message : *frame.mutable_raft()) {
    parts[shards_.IndexOf({message.partition()})].mutable_raft()->Add(std::move(message));
  }
  for (wire::Request& request : *frame.mutable_requests()) {
    const size_t shard = IsForNode(request) ? 0 : shards_.IndexOf({request.partition()});
    parts[shard].mutable_requests()->Add(std::move(request));
  }
  for (size_t shard = 0; shard < parts.size(); ++shard) {
    const size_t size = shard == own_ ? 0 : parts[shard].ByteSizeLong();
    if (size == 0) continue;
    forwarded_bytes_ += size;
    shards_[shard].loop().Post(
        [this, shard, size, part = std::move(parts[shard]), outlet = outlets[shard]]() mutable {
          Deliver(shard, part, outlet);
          forwarded_bytes_ -= size;
        });
  }
  Deliver(own_, parts[own_], outlets[own_]);
}

void Inbox::OnClosed(const std::shared_ptr<net::Link>& link) {
  senders_.OnClosed(*link);
  outlets_.erase(link.get());
}

void Inbox::Screen(const net::Link& link, wire::Frame& frame, cluster::Outlet& outlet) {
  const Senders::Standing standing = senders_.Judge(link, frame, shards_[own_].loop().Now());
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
    outlet.Add(reply);
  }
}

void Inbox::Deliver(size_t shard, wire::Frame& frame,
                    const std::shared_ptr<cluster::Outlet>& outlet) {
  for (wire::RaftMessage& message : *frame.mutable_raft()) {
    shards_[shard].Receive(std::move(message));
  }
  for (wire::Request& request : *frame.mutable_requests()) {
    Caller caller(outlet, request.call());
    Call call{std::move(request), std::move(caller)};
    if (IsForNode(call.request)) {
      handle_at_home_(std::move(call));
    } else {
      shards_[shard].Handle(std::move(call));
    }
  }
}

}  // namespace roundel::node
