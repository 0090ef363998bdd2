#include "cluster/frame_writer.h"

#include "base/bytes.h"
#include "base/check.h"

namespace roundel::cluster {
namespace {

// Past this a frame gains nothing by waiting for the end of the turn.
constexpr size_t kFullFrameBytes = 256 << 10;
constexpr int kLengthDelimited = 2;

}  // namespace

// A frame leaves at the end of the turn, however small. Waiting to fill it would delay every put.
void FrameWriter::AddField(int field, const google::protobuf::MessageLite& message) {
  if (frame_.empty()) loop_.Defer([self = shared_from_this()] { self->Flush(); });
  AppendField(field, message);
  if (frame_.size() >= kFullFrameBytes) Flush();
}

// Writes the bytes that a wire::Frame holding `message` would have, without copying it into one.
void FrameWriter::AppendField(int field, const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  AppendVarint(frame_, field << 3 | kLengthDelimited);
  AppendVarint(frame_, size);
  const size_t start = frame_.size();
  frame_.resize(start + size);
  auto* const out = reinterpret_cast<uint8_t*>(frame_.data() + start);
  const uint8_t* const end = message.SerializeWithCachedSizesToArray(out);
  CHECK(end == out + size, "a message changed while it was written");
}

void FrameWriter::Flush() {
  if (frame_.empty()) return;
  if (fill_sender_) {
    fill_sender_(sender_);
    AppendField(wire::Frame::kSenderFieldNumber, sender_);
  }
  link_->Send(frame_);
  frame_.clear();
  if (frame_.capacity() > net::kKeptBufferBytes) frame_.shrink_to_fit();
}

}  // namespace roundel::cluster
