#pragma once

#include <memory>
#include <string>

#include "cluster/frame_writer.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

inline wire::Reply ReplyOf(wire::Outcome outcome, std::string message = {}) {
  wire::Reply reply;
  reply.set_outcome(outcome);
  if (!message.empty()) reply.set_message(std::move(message));
  return reply;
}

// The way back to whoever sent a request. It belongs to the loop that handles the request.
class Caller {
 public:
  Caller(std::shared_ptr<cluster::FrameWriter> writer, uint64_t call)
      : writer_(std::move(writer)), call_(call) {}

  void Answer(wire::Reply&& reply) const {
    reply.set_call(call_);
    writer_->Add(reply);
  }

  // Whether the caller is not keeping up with its answers.
  bool backed_up() const { return writer_->backed_up(); }
  bool SharesLinkWith(const Caller& other) const { return writer_ == other.writer_; }

 private:
  std::shared_ptr<cluster::FrameWriter> writer_;
  uint64_t call_;
};

struct Call {
  wire::Request request;
  Caller caller;
};

}  // namespace roundel::node
