#include "base/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/terminal.h"

namespace roundel {
namespace {

constexpr Duration kRedrawInterval = 200ms;
constexpr size_t kBarCells = 20;

std::string WithThousands(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string Counted(uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", WithThousands(count), noun, count == 1 ? "" : "s");
}

Progress::Progress(std::string label, uint64_t total, std::string noun)
    : label_(std::move(label)), total_(total), noun_(std::move(noun)) {
  if (label_.empty() || isatty(STDERR_FILENO) == 0) return;
  painter_ = std::jthread([this](const std::stop_token& stop) { DrawUntil(stop); });
}

std::string Progress::Summary() const {
  return fmt::format("{} in {:.1f} s", Counted(items_, noun_),
                     Seconds(std::chrono::steady_clock::now() - start_));
}

std::string Progress::Line() const {
  const double seconds = std::max(Seconds(std::chrono::steady_clock::now() - start_), 0.001);
  const std::string count = fmt::format("{}  {}/s", Counted(items_, noun_),
                                        WithThousands(static_cast<uint64_t>(items_ / seconds)));
  if (total_ == 0) return fmt::format("{}  {}", label_, count);

  const double done = std::min(static_cast<double>(work_) / total_, 1.0);
  const std::string filled(static_cast<size_t>(done * kBarCells), '#');
  std::string line = fmt::format("{} [{:.<{}}] {:3}%  {}", label_, filled, kBarCells,
                                 static_cast<int>(done * 100), count);
  if (done > 0 && done < 1) {
    const auto left = static_cast<uint64_t>(seconds / done - seconds);
    line += fmt::format("  {}:{:02} left", left / 60, left % 60);
  }
  return line;
}

void Progress::DrawUntil(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  do {
    // A line that wrapped could not be drawn over.
    ShowStatusLine(Line().substr(0, TerminalColumns() - 1));
  } while (!timer.wait_for(lock, stop, kRedrawInterval, [&stop] { return stop.stop_requested(); }));
  ShowStatusLine("");
}

}  // namespace roundel
