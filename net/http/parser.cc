#include "net/http/parser.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/check.h"
#include "net/http/beast_compat.h"

namespace roundel::net::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::string_view;
using BeastError = beast::http::error;

constexpr std::string_view kShortestLastChunk = "0\r\n\r\n";

// Fills a Message from Beast's parser, which is good for one message.
template <bool IsRequest>
class Collector final : public BeastParser<IsRequest> {
 public:
  Collector(Message& message, size_t max_body_bytes) : message_(message) {
    this->header_limit(Parser::kMaxHeadBytes);
    this->body_limit(max_body_bytes);
  }

 private:
  void on_request_impl(beast::http::verb /*verb*/, string_view method, string_view target,
                       int version, error_code& /*error*/) override {
    message_.method.assign(method.data(), method.size());
    message_.target.assign(target.data(), target.size());
    message_.is_http_1_0 = version == 10;
  }

  void on_response_impl(int status, string_view /*reason*/, int version,
                        error_code& /*error*/) override {
    message_.status = status;
    message_.is_http_1_0 = version == 10;
  }

  void on_field_impl(beast::http::field field, string_view name, string_view value,
                     error_code& error) override {
    if (this->is_header_done()) return;  // A trailer must not pass for a header.
    // Beast would take such a message to have no body, and read the body as the next message.
    if (field == beast::http::field::transfer_encoding && !beast::iequals(value, "chunked")) {
      error = BeastError::bad_transfer_encoding;
    }
    message_.headers.Add(name, value);
  }

  void on_header_impl(error_code& error) override {
    message_.keep_alive = this->keep_alive();
    // HTTP/1.0 has no chunks, so a proxy in front may see the body end elsewhere.
    if (message_.is_http_1_0 && this->chunked()) error = BeastError::bad_transfer_encoding;
  }

  size_t on_body_impl(string_view bytes, error_code& /*error*/) override {
    message_.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*left*/, string_view bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Message& message_;
};

}  // namespace

// Hides that Beast's parsers of requests and of responses share no base.
class Parser::Grammar {
 public:
  virtual ~Grammar() = default;

  virtual void Restart() = 0;
  // Takes the head or a piece of the body, and returns how many bytes that was.
  virtual size_t Put(std::string_view bytes, error_code& error) = 0;
  virtual void PutEnd(error_code& error) = 0;
  virtual State state() const = 0;
};

template <bool IsRequest>
class Parser::BeastGrammar final : public Grammar {
 public:
  BeastGrammar(Message& message, size_t max_body_bytes)
      : message_(message),
        max_body_bytes_(max_body_bytes),
        collector_(std::in_place, message, max_body_bytes) {}

  void Restart() override { collector_.emplace(message_, max_body_bytes_); }

  size_t Put(std::string_view bytes, error_code& error) override {
    // Beast asserts when it looks a second time at a last chunk that is still shorter than this,
    // as an empty body's can be. More must follow, so waiting for it loses nothing.
    if (state() == State::kInBody && collector_->chunked() && bytes.starts_with('0') &&
        bytes.size() < kShortestLastChunk.size()) {
      error = BeastError::need_more;
      return 0;
    }
    return collector_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }

  void PutEnd(error_code& error) override { collector_->put_eof(error); }

  State state() const override {
    if (collector_->is_done()) return State::kDone;
    return collector_->is_header_done() ? State::kInBody : State::kInHead;
  }

 private:
  Message& message_;
  size_t max_body_bytes_;
  std::optional<Collector<IsRequest>> collector_;
};

Parser::Parser(Kind kind, size_t max_body_bytes) : buffer_(kMaxHeadBytes, '\0') {
  if (kind == Kind::kRequests) {
    grammar_ = std::make_unique<BeastGrammar<true>>(message_, max_body_bytes);
  } else {
    grammar_ = std::make_unique<BeastGrammar<false>>(message_, max_body_bytes);
  }
}

Parser::~Parser() = default;

std::span<char> Parser::space() { return std::span(buffer_).subspan(buffered_); }

void Parser::Received(size_t bytes) {
  CHECK(unfinished() && bytes <= space().size(), "bytes arrived that had no place");
  buffered_ += bytes;
  Parse();
}

void Parser::ReceivedEnd() {
  error_code error = BeastError::partial_message;
  if (state_ == State::kInBody) grammar_->PutEnd(error);
  state_ = error ? State::kMalformed : State::kDone;
  if (error) fault_ = "the connection closed before the end of the message";
}

void Parser::Next() {
  CHECK(state_ == State::kDone, "after a fault, nothing says where the next message begins");
  grammar_->Restart();
  state_ = State::kEmpty;
  head_bytes_ = 0;
  message_.method.clear();
  message_.headers.Clear();
  message_.body.clear();
  if (message_.body.capacity() > kMaxHeadBytes) message_.body.shrink_to_fit();
  Parse();
}

void Parser::Parse() {
  std::string_view rest(buffer_.data(), buffered_);
  // Some clients send a line ending after a body.
  if (state_ == State::kEmpty) {
    rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
  }
  error_code error;
  while (!rest.empty() && unfinished() && !error) {
    const size_t taken = grammar_->Put(rest, error);
    rest.remove_prefix(taken);
    if (state_ != State::kInBody) head_bytes_ += taken;
    state_ = grammar_->state();
  }
  std::memmove(buffer_.data(), rest.data(), rest.size());
  buffered_ = rest.size();

  // Beast's own limit starts anew with each piece of a head.
  if (error == BeastError::header_limit || head_bytes_ > kMaxHeadBytes) {
    state_ = State::kHeadTooLarge;
  } else if (error == BeastError::body_limit) {
    state_ = State::kBodyTooLarge;
  } else if (error && (error != BeastError::need_more || space().empty())) {
    state_ = State::kMalformed;
    fault_ = error == BeastError::need_more ? "a line is too long" : error.message();
  }
}

}  // namespace roundel::net::http
