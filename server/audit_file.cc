#include "server/audit_file.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <prometheus/counter.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/log.h"
#include "base/time.h"
#include "base/time_text.h"
#include "net/descriptor.h"

namespace roundel::server {
namespace {

// A flood of refusals or of reads fills only half of it, so changes still have room.
constexpr size_t kMaxQueuedAuditBytes = 16 << 20;
constexpr Duration kLastLinesPatience = 2s;
// Between batches, so that a busy router does not wake the thread for every line.
constexpr Duration kAuditPause = 20ms;

net::Descriptor OpenForAppending(const std::string& path) {
  if (path == "-") return net::Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  return net::Descriptor(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640));
}

// Yields the lines that are left unwritten, and then sets errno.
std::string_view AppendTo(const std::string& path, std::string_view lines) {
  const net::Descriptor file = OpenForAppending(path);
  size_t done = 0;
  while (file.valid() && done < lines.size()) {
    const ssize_t written = write(file.get(), lines.data() + done, lines.size() - done);
    if (written < 0 && errno != EINTR) break;
    done += std::max<ssize_t>(written, 0);
  }
  // Half a line would stop most readers of JSON.
  const size_t whole = lines.substr(0, done).rfind('\n') + 1;
  if (const int error = errno; whole < done) {
    const off_t end = lseek(file.get(), 0, SEEK_END);
    std::ignore = ftruncate(file.get(), end - static_cast<off_t>(done - whole));
    errno = error;
  }
  return lines.substr(whole);
}

}  // namespace

struct AuditFile::Queue {
  void WriteUntilClosed();
  void Lose(size_t lines) {
    lost += lines;
    if (!closed) lost_metric.Increment(static_cast<double>(lines));
  }

  const std::string path;
  // It may be gone once `closed` is set.
  prometheus::Counter& lost_metric;

  std::mutex mutex;
  std::condition_variable changed;
  // The rest is guarded by mutex.
  std::string text;
  // Lines of which the log has yet to tell.
  size_t lost = 0;
  bool closed = false;
  bool done = false;
};

void AuditFile::Queue::WriteUntilClosed() {
  bool failing = false;
  std::unique_lock lock(mutex);
  while (true) {
    changed.wait(lock, [this] { return closed || !text.empty(); });
    if (text.empty()) break;
    const std::string lines = std::exchange(text, {});
    const size_t untold = lost;
    lock.unlock();

    const std::string notice =
        fmt::format(R"({{"time":"{}","lost":{}}}{})", TimeToText(absl::Now(), Precision::kMillis),
                    untold, "\n");
    const bool told = untold == 0 || AppendTo(path, notice).empty();
    const std::string_view left = told ? AppendTo(path, lines) : lines;
    if (!left.empty() && !failing) {
      LogWarning("cannot write the audit log {}: {}", path, std::strerror(errno));
    }
    failing = !left.empty();

    lock.lock();
    if (told) lost -= untold;
    Lose(std::ranges::count(left, '\n'));
    changed.wait_for(lock, kAuditPause, [this] { return closed; });
  }
  done = true;
  changed.notify_all();
}

absl::StatusOr<std::unique_ptr<AuditFile>> AuditFile::Open(std::string path,
                                                           prometheus::Registry& metrics) {
  if (path != "-" && !OpenForAppending(path).valid()) {
    return absl::FailedPreconditionError(
        fmt::format("cannot open the audit log {}: {}", path, std::strerror(errno)));
  }
  prometheus::Counter& lost = prometheus::BuildCounter()
                                  .Name("roundel_audit_lines_lost_total")
                                  .Help("Lines of the audit log that could not be written.")
                                  .Register(metrics)
                                  .Add({});
  return std::unique_ptr<AuditFile>(new AuditFile(std::make_shared<Queue>(std::move(path), lost)));
}

AuditFile::~AuditFile() {
  Start();
  std::unique_lock lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_all();
  const bool done =
      queue_->changed.wait_for(lock, kLastLinesPatience, [this] { return queue_->done; });
  lock.unlock();
  done ? thread_.join() : thread_.detach();
}

void AuditFile::Start() {
  if (!thread_.joinable()) thread_ = std::thread([queue = queue_] { queue->WriteUntilClosed(); });
}

void AuditFile::Add(std::string line, bool routine) {
  line += '\n';
  const std::lock_guard lock(queue_->mutex);
  if (queue_->text.size() >= kMaxQueuedAuditBytes / (routine ? 2 : 1)) {
    queue_->Lose(1);
    return;
  }
  if (queue_->text.empty()) queue_->changed.notify_all();
  queue_->text += line;
}

}  // namespace roundel::server
