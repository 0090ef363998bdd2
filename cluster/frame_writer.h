#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/loop.h"
#include "net/link.h"
#include "roundel/wire/frame.pb.h"

namespace roundel::cluster {

// Says who is sending, as of the moment at which a frame leaves.
using SenderFiller = std::function<void(wire::Sender&)>;

// Gathers what one loop has for one link, and sends it as a frame when the loop's turn ends.
// Hold it in a shared_ptr.
class FrameWriter : public std::enable_shared_from_this<FrameWriter> {
 public:
  // Answers name no sender.
  FrameWriter(Loop& loop, std::shared_ptr<net::Link> link, SenderFiller fill_sender = {})
      : loop_(loop), link_(std::move(link)), fill_sender_(std::move(fill_sender)) {}

  void Add(const wire::Request& request) { AddField(wire::Frame::kRequestsFieldNumber, request); }
  void Add(const wire::Reply& reply) { AddField(wire::Frame::kRepliesFieldNumber, reply); }
  void Add(const wire::RaftMessage& message) { AddField(wire::Frame::kRaftFieldNumber, message); }
  void Add(const wire::Beat& beat) { AddField(wire::Frame::kBeatsFieldNumber, beat); }

  // Whether the other end is so far behind that it should be given no new work.
  bool backed_up() const { return link_->queued_bytes() > net::kBackedUpBytes; }
  net::Link& link() const { return *link_; }

 private:
  void AddField(int field, const google::protobuf::MessageLite& message);
  void AppendField(int field, const google::protobuf::MessageLite& message);
  void Flush();

  Loop& loop_;
  std::shared_ptr<net::Link> link_;
  SenderFiller fill_sender_;
  wire::Sender sender_;
  std::string frame_;
};

}  // namespace roundel::cluster
