#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "net/http/message.h"

namespace roundel::net::http {

// Turns the bytes that arrive on one connection into messages, one at a time. It does no I/O.
class Parser {
 public:
  enum class Kind { kRequests, kResponses };
  enum class State { kEmpty, kInHead, kInBody, kDone, kHeadTooLarge, kBodyTooLarge, kMalformed };

  // Bounds the start line and header fields together, and each line of a chunked body.
  static constexpr size_t kMaxHeadBytes = 16 * 1024;

  Parser(Kind kind, size_t max_body_bytes);
  ~Parser();

  // Where the next bytes go. It is not empty while the message is unfinished.
  std::span<char> space();
  // Parses the `bytes` that were put in space(), up to the end of the message.
  void Received(size_t bytes);
  // The peer has closed the connection, which ends a response of no stated length.
  void ReceivedEnd();
  // Forgets a message that is done, and parses whatever has arrived behind it.
  void Next();

  State state() const { return state_; }
  bool unfinished() const { return state_ < State::kDone; }
  // Its head is whole from kInBody on.
  Message& message() { return message_; }
  // What is wrong with a message that is kMalformed.
  const std::string& fault() const { return fault_; }

 private:
  class Grammar;
  template <bool IsRequest>
  class BeastGrammar;

  void Parse();

  std::unique_ptr<Grammar> grammar_;
  State state_ = State::kEmpty;
  Message message_;
  std::string fault_;
  size_t head_bytes_ = 0;
  std::string buffer_;
  size_t buffered_ = 0;
};

}  // namespace roundel::net::http
