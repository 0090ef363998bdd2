#include "net/grpc/call.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "net/grpc/connection.h"

namespace roundel::net {
namespace {

using Headers = absl::InlinedVector<GrpcConnection::Header, 6>;

// A call may always hold this much, so that large requests cannot shut out small ones.
constexpr size_t kLittleBytes = 16 << 10;
constexpr Duration kArrivalPrecision = 10ms;
constexpr size_t kMaxArrivals = 256;
constexpr std::string_view kContentType = "application/grpc";

size_t BeyondLittle(size_t bytes) { return bytes - std::min(bytes, kLittleBytes); }

Headers ResponseHeaders(const Deframer& inbox) {
  Headers headers = {{":status", "200"}, {"content-type", kContentType}};
  if (inbox.encoding() != Deframer::Encoding::kIdentity) {
    headers.push_back({"grpc-accept-encoding", "identity,deflate,gzip"});
  }
  return headers;
}

}  // namespace

GrpcCall::GrpcCall(GrpcConnection& connection, int32_t stream, GrpcUsage& usage)
    : connection_(&connection),
      stream_(stream),
      usage_(usage),
      origin_(connection.origin()),
      anonymous_(!connection.authenticated()),
      memory_(anonymous_ ? usage.anonymous_memory : usage.memory) {
  ++(anonymous_ ? usage_.anonymous_calls : usage_.calls);
}

GrpcCall::~GrpcCall() {
  --(anonymous_ ? usage_.anonymous_calls : usage_.calls);
  usage_.unread_bytes -= counted_bytes_;
}

void GrpcCall::MarkAuthenticated() {
  if (!std::exchange(anonymous_, false)) return;
  --usage_.anonymous_calls;
  ++usage_.calls;
  memory_.MoveTo(usage_.memory);
  if (connection_ != nullptr) connection_->MarkAuthenticated();
}

GrpcCall::Reading GrpcCall::Read() {
  reads_stream_ = true;
  if (connection_ != nullptr && connection_->draining()) OnDraining();
  return {*this};
}

GrpcCall::Reading GrpcCall::ReadRequest() { return {*this}; }

void GrpcCall::StopReading(absl::Status why) {
  if (read_status_) return;
  read_status_ = std::move(why);
  inbox_.Clear();
  CountHeld();
  WakeReader();
}

void GrpcCall::SendHeaders() {
  if (connection_ == nullptr || std::exchange(headers_sent_, true)) return;
  connection_->SendHeaders(stream_, ResponseHeaders(inbox_), /*last=*/false);
}

GrpcCall::Writing GrpcCall::Write(std::string framed) {
  if (connection_ == nullptr) return {*this};
  SendHeaders();
  outbox_.push_back({.bytes = std::move(framed)});
  if (outbox_.size() == 1) connection_->SendData(stream_);
  return {*this};
}

void GrpcCall::Finish(const GrpcStatus& ending) {
  CHECK(outbox_.empty(), "a call ends after its writes");
  StopReading(absl::OkStatus());
  if (connection_ == nullptr) return;
  const std::string code = std::to_string(ending.status.raw_code());
  const std::string message = PercentEncode(MessageOf(ending.status));
  const std::string details = ending.details.empty() ? "" : UnpaddedBase64(ending.details);
  const std::string pushback = std::to_string(ending.pushback_millis);
  Headers trailers = headers_sent_ ? Headers() : ResponseHeaders(inbox_);
  trailers.push_back({"grpc-status", code});
  if (!message.empty()) trailers.push_back({"grpc-message", message});
  if (!details.empty()) trailers.push_back({"grpc-status-details-bin", details});
  if (ending.pushback_millis > 0) trailers.push_back({"grpc-retry-pushback-ms", pushback});
  connection_->SendHeaders(stream_, trailers, /*last=*/true);
}

void GrpcCall::OnHeader(std::string_view name, std::string_view value) {
  header_bytes_ += name.size() + value.size();
  if (header_bytes_ > kMaxHeaderBytes) return;
  if (name == ":path") {
    path_ = value;
  } else if (name == ":method") {
    posted_ = value == "POST";
  } else if (name == "content-type") {
    is_grpc_ = value.starts_with(kContentType);
  } else if (name == "grpc-timeout") {
    const std::optional<Duration> timeout = ParseGrpcTimeout(value);
    if (timeout) deadline_ = connection_->last_read() + *timeout;
    bad_timeout_ = !timeout;
  } else if (name == "grpc-encoding") {
    inbox_.SetEncoding(value);
  } else if (name == "authorization" && authorization_.empty()) {
    authorization_ = value;
  }
}

bool GrpcCall::OnHeadersEnd() {
  if (header_bytes_ > kMaxHeaderBytes) {
    Finish({absl::ResourceExhaustedError(
        fmt::format("The call's metadata takes more than {} bytes", kMaxHeaderBytes))});
  } else if (!posted_ || !is_grpc_) {
    // A client that knows only HTTP would take gRPC's 200 for success.
    StopReading(absl::OkStatus());
    const Headers refusal = {{":status", posted_ ? "415" : "405"}};
    connection_->SendHeaders(stream_, refusal, /*last=*/true);
  } else if (bad_timeout_) {
    Finish({absl::InternalError("The call's grpc-timeout is malformed")});
  }
  return !read_status_;
}

void GrpcCall::OnData(std::string_view bytes) {
  if (read_status_) return;
  if (!memory_.Resize(BeyondLittle(inbox_.held() + bytes.size()))) {
    crowded_out_ = true;
    StopReading(absl::ResourceExhaustedError("The server holds too many unread requests"));
    return;
  }
  inbox_.Add(bytes);
  NoteArrival(bytes.size());
  CountHeld();
  window_used_ += bytes.size();
  if (!reader_) return;
  if (outbox_.empty()) stalled_for_ = Duration::zero();
  if (inbox_.ready()) {
    WakeReader();
  } else {
    ReturnWindow(0);
  }
}

void GrpcCall::OnDataEnd() {
  client_done_ = true;
  WakeReader();
}

size_t GrpcCall::TakeOutgoing(std::span<char> space) {
  size_t filled = 0;
  while (filled < space.size() && !outbox_.empty()) {
    Outgoing& next = outbox_.front();
    const size_t count = next.bytes.copy(&space[filled], space.size() - filled, next.sent);
    filled += count;
    next.sent += count;
    if (next.sent < next.bytes.size()) break;
    connection_->Wake(next.writer);
    outbox_.pop_front();
    stalled_for_ = Duration::zero();
  }
  return filled;
}

void GrpcCall::OnDraining() {
  if (reads_stream_) StopReading(absl::UnavailableError("The server is stopping"));
}

bool GrpcCall::OnSweep(Instant now, Duration interval) {
  const bool stalled = outbox_.empty() ? reader_ && !reads_stream_ : !slow_reader_allowed_;
  stalled_for_ = stalled ? stalled_for_ + interval : Duration::zero();
  return stalled_for_ > kLongestStall || (deadline_ && now > *deadline_);
}

void GrpcCall::OnClosed() {
  abandoned_ = true;
  StopReading(absl::CancelledError());
  for (const Outgoing& unsent : outbox_) connection_->Wake(unsent.writer);
  outbox_.clear();
  connection_ = nullptr;
}

// All that is held belongs to the message that is awaited, which may be larger than the window.
void GrpcCall::AwaitMessage(std::coroutine_handle<> reader) {
  reader_ = reader;
  ReturnWindow(0);
}

std::optional<std::string> GrpcCall::TakeMessage() {
  if (read_status_) return std::nullopt;
  if (!inbox_.ready()) {
    const bool clean = reads_stream_ && inbox_.held() == 0;
    StopReading(clean ? absl::OkStatus()
                      : absl::InternalError("The client ended its side without a whole message"));
    return std::nullopt;
  }
  absl::StatusOr<std::string> message = inbox_.Take();
  CountHeld();
  if (!message.ok()) {
    StopReading(std::move(message).status());
    return std::nullopt;
  }
  const uint64_t taken = received_ - inbox_.held();
  arrivals_.erase(arrivals_.begin(),
                  std::ranges::lower_bound(arrivals_, taken, {}, &Arrival::received));
  arrival_ = arrivals_.front().time;
  if (reads_stream_) ReturnWindow(inbox_.held());
  return *std::move(message);
}

void GrpcCall::NoteArrival(size_t bytes) {
  received_ += bytes;
  const Instant now = connection_->last_read();
  if (!arrivals_.empty() && now - arrivals_.back().time < kArrivalPrecision) {
    arrivals_.back().received = received_;
    return;
  }
  // The oldest then pass for newer than they are, which refuses none of them wrongly.
  if (arrivals_.size() == kMaxArrivals) arrivals_.erase(arrivals_.begin());
  arrivals_.push_back({received_, now});
}

void GrpcCall::CountHeld() {
  usage_.unread_bytes += inbox_.held() - std::exchange(counted_bytes_, inbox_.held());
  memory_.Force(BeyondLittle(inbox_.held()));
}

void GrpcCall::WakeReader() {
  if (reader_) connection_->Wake(std::exchange(reader_, {}));
}

void GrpcCall::ReturnWindow(size_t still_held) {
  if (client_done_ || window_used_ <= still_held) return;
  connection_->ReturnWindow(stream_, std::exchange(window_used_, still_held) - still_held);
}

}  // namespace roundel::net
