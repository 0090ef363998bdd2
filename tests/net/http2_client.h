// A client that writes HTTP/2 frame by frame, so that a test can break any rule.
#pragma once

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "net/endpoint.h"

namespace roundel::net {

inline std::string BigEndian(size_t number, int bytes = 4) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> 8 * bytes);
  return text;
}

inline std::string Prefixed(const std::string& message, char compressed = 0) {
  return compressed + BigEndian(message.size()) + message;
}

inline std::string Frame(char type, char flags, int stream, const std::string& payload) {
  return BigEndian(payload.size(), 3) + type + flags + BigEndian(stream) + payload;
}

class Http2Client {
 public:
  using Headers = std::map<std::string, std::string>;
  // What the server has sent on one stream.
  struct Heard {
    Headers headers;
    std::string data;
    size_t window_returned = 0;
    bool ended = false;
    int reset = -1;
  };

  explicit Http2Client(const Address& address) {
    Endpoint endpoint = Resolve(address, Lookup::kNumbersOnly)->front();
    const timeval patience{.tv_sec = 60};  // It only ends a test that would otherwise hang.
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    EXPECT_EQ(connect(socket_.get(), endpoint.get(), endpoint.size), 0);
    nghttp2_hd_inflate_new(&inflater_);
  }
  ~Http2Client() { nghttp2_hd_inflate_del(inflater_); }

  // The server's wider windows count once its settings have been acknowledged.
  void SendPreface() {
    SendBytes(NGHTTP2_CLIENT_MAGIC);
    Send(NGHTTP2_SETTINGS, 0, 0, "");
    EXPECT_TRUE(Settle());
  }
  void Leave() { shutdown(socket_.get(), SHUT_WR); }
  void SendBytes(std::string_view bytes) {
    send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  void Send(char type, char flags, int stream, const std::string& payload) {
    SendBytes(Frame(type, flags, stream, payload));
  }

  // Returns the call's stream. `headers` replace the usual ones.
  int Open(const std::string& path, Headers headers = {}) {
    headers.insert({{":method", "POST"}, {":path", path}, {"content-type", "application/grpc"}});
    std::string block;
    for (const auto& [name, value] : headers) block += '\0' + Literal(name) + Literal(value);
    const int stream = last_stream_ += 2;
    for (size_t at = 0; at < block.size(); at += kFrameBytes) {
      Send(at == 0 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION,
           at + kFrameBytes < block.size() ? 0 : NGHTTP2_FLAG_END_HEADERS, stream,
           block.substr(at, kFrameBytes));
    }
    return stream;
  }
  // It pays no heed to flow control.
  void SendData(int stream, const std::string& bytes) {
    for (size_t at = 0; at < bytes.size(); at += kFrameBytes) {
      Send(NGHTTP2_DATA, 0, stream, bytes.substr(at, kFrameBytes));
    }
  }
  void EndData(int stream) { Send(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, stream, ""); }
  void Cancel(int stream) { Send(NGHTTP2_RST_STREAM, 0, stream, BigEndian(NGHTTP2_CANCEL)); }
  void Widen(int stream, size_t bytes) {
    for (const int each : {stream, 0}) Send(NGHTTP2_WINDOW_UPDATE, 0, each, BigEndian(bytes));
  }
  int Call(const std::string& path, const std::string& request, const Headers& headers = {}) {
    const int stream = Open(path, headers);
    SendData(stream, Prefixed(request));
    EndData(stream);
    return stream;
  }

  // Reads frames until `holds` does. Returns false if the connection ends first.
  bool ReadUntil(auto holds) {
    while (!holds()) {
      if (!ReadFrame()) return false;
    }
    return true;
  }
  Heard& AwaitEnd(int stream) {
    EXPECT_TRUE(ReadUntil([&] { return heard[stream].ended || heard[stream].reset >= 0; }));
    return heard[stream];
  }
  // Whether the server closed the connection.
  bool AwaitClose() {
    return !ReadUntil([] { return false; }) && !timed_out_;
  }
  // Returns once the server has acted on all that was sent. An answer to a ping may overtake
  // others, so it takes two.
  bool Settle() {
    for (int i = 0; i < 2; ++i) {
      Send(NGHTTP2_PING, 0, 0, "12345678");
      if (!ReadUntil([&, before = pongs_] { return pongs_ > before; })) return false;
    }
    return true;
  }

  std::map<int, Heard> heard;
  std::vector<int> goaways;  // The last stream that each named.
  int pings = 0;

 private:
  static constexpr size_t kFrameBytes = 16'384;

  static std::string Literal(const std::string& text) {
    if (text.size() < 127) return static_cast<char>(text.size()) + text;
    std::string length = "\x7f";
    size_t rest = text.size() - 127;
    for (; rest >= 128; rest /= 128) length += static_cast<char>(rest % 128 + 128);
    return length + static_cast<char>(rest) + text;
  }
  static int Number(std::string_view bytes) {
    unsigned number = 0;
    for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
    return static_cast<int>(number);
  }

  bool Fill(std::string& bytes) {
    if (bytes.empty()) return true;
    const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), MSG_WAITALL);
    timed_out_ = count < 0 && errno == EAGAIN;
    return count == std::ssize(bytes);
  }

  bool ReadFrame() {
    std::string head(9, '\0');
    if (!Fill(head)) return false;
    std::string payload(Number(head.substr(0, 3)), '\0');
    if (!Fill(payload)) return false;
    const char type = head[3];
    const bool flagged = (head[4] & 1) != 0;  // END_STREAM, or ACK.
    Heard& stream = heard[Number(head.substr(5))];
    if (type == NGHTTP2_HEADERS) Inflate(payload, stream.headers);
    if (type == NGHTTP2_DATA) stream.data += payload;
    if (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) stream.ended = flagged;
    if (type == NGHTTP2_RST_STREAM) stream.reset = Number(payload);
    if (type == NGHTTP2_WINDOW_UPDATE) stream.window_returned += Number(payload);
    if (type == NGHTTP2_GOAWAY) goaways.push_back(Number(payload.substr(0, 4)));
    if (type == NGHTTP2_PING) ++(flagged ? pongs_ : pings);
    const bool owes_answer = type == NGHTTP2_SETTINGS || type == NGHTTP2_PING;
    if (owes_answer && !flagged)
      Send(type, NGHTTP2_FLAG_ACK, 0, type == NGHTTP2_PING ? payload : "");
    return true;
  }

  void Inflate(std::string_view block, Headers& into) {
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv field{};
      const ssize_t used =
          nghttp2_hd_inflate_hd2(inflater_, &field, &flags,
                                 reinterpret_cast<const uint8_t*>(block.data()), block.size(), 1);
      ASSERT_GE(used, 0);
      block.remove_prefix(used);
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
      into[{field.name, field.name + field.namelen}] = {field.value, field.value + field.valuelen};
    }
    nghttp2_hd_inflate_end_headers(inflater_);
  }

  Descriptor socket_{socket(AF_INET, SOCK_STREAM, 0)};
  nghttp2_hd_inflater* inflater_ = nullptr;
  int last_stream_ = -1;
  int pongs_ = 0;
  bool timed_out_ = false;
};

}  // namespace roundel::net
