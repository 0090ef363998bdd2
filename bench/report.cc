#include "bench/report.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

namespace roundel::bench {
namespace {

double Millis(Duration duration) { return Seconds(duration) * 1000; }

std::array<std::pair<std::string_view, double>, 6> LatencyFigures(const Histogram& latency) {
  return {{{"mean", Millis(latency.Mean())},
           {"p50", Millis(latency.Percentile(50))},
           {"p90", Millis(latency.Percentile(90))},
           {"p99", Millis(latency.Percentile(99))},
           {"p999", Millis(latency.Percentile(99.9))},
           {"max", Millis(latency.max())}}};
}

std::vector<std::pair<std::string_view, Histogram>> LatencyByKind(const Workload& workload,
                                                                  const Tally& tally) {
  std::vector<std::pair<std::string_view, Histogram>> kinds;
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    if (workload.Has(static_cast<Kind>(kind))) {
      kinds.emplace_back(kKindNames[kind], tally.latency_by_kind[kind]);
    }
  }
  return kinds;
}

// An error's name comes from the target, so it could otherwise break out of its cell or its quotes.
std::string PlainName(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

std::string TableHeading() {
  std::string heading = fmt::format("{:<18}{:>10}{:>11}", "latency in ms", "succeeded", "a second");
  for (const auto& [name, millis] : LatencyFigures({})) heading += fmt::format("{:>9}", name);
  return heading + '\n';
}

std::string TableRow(std::string_view label, const Histogram& latency, Duration elapsed) {
  std::string row = fmt::format("{:<18}{:>10}{:>11.0f}", label, latency.count(),
                                static_cast<double>(latency.count()) / Seconds(elapsed));
  for (const auto& [name, millis] : LatencyFigures(latency))
    row += fmt::format(" {:>8.2f}", millis);
  return row + '\n';
}

// Builds one level of JSON. Names and texts must need no escaping.
class JsonObject {
 public:
  template <typename Value>
  JsonObject& Add(std::string_view name, const Value& value) {
    members_.push_back(fmt::format(R"("{}": {})", name, value));
    return *this;
  }
  JsonObject& AddText(std::string_view name, std::string_view text) {
    return Add(name, fmt::format(R"("{}")", text));
  }
  std::string Text() const { return "{" + absl::StrJoin(members_, ", ") + "}"; }

 private:
  std::vector<std::string> members_;
};

std::string LatencyJson(const Histogram& latency) {
  JsonObject json;
  for (const auto& [name, millis] : LatencyFigures(latency)) {
    json.Add(name, fmt::format("{:.3f}", millis));
  }
  return json.Text();
}

}  // namespace

std::string ProgressLine(Duration since_start, const Tally& recent) {
  const Histogram latency = recent.Latency();
  return fmt::format(
      "{:>5.0f} s {:>9.0f} a second   p50 {:>7.2f} ms   p99 {:>7.2f} ms   throttled {}   failed "
      "{}\n",
      Seconds(since_start), recent.Throughput(), Millis(latency.Percentile(50)),
      Millis(latency.Percentile(99)), recent.throttled, recent.Failed());
}

std::string TableReport(const Options& options, const Workload& workload, const Tally& tally) {
  const double seconds = Seconds(tally.elapsed);
  std::string out = fmt::format(
      "Workload {} on {} for {:.1f} s, {}, at most {} in flight\n", workload.name, options.target,
      seconds, options.rate > 0 ? fmt::format("{} a second", options.rate) : "closed loop",
      options.concurrency);
  if (!workload.Has(Kind::kAdd)) {
    out += fmt::format("{} keys ({}), values of {} bytes, {} reads\n", options.keys,
                       workload.DistributionName(), options.value_bytes,
                       options.eventual ? "eventual" : "strong");
  }

  out += '\n' + TableHeading();
  const auto kinds = LatencyByKind(workload, tally);
  for (const auto& [name, latency] : kinds) out += TableRow(name, latency, tally.elapsed);
  if (kinds.size() > 1) out += TableRow("all", tally.Latency(), tally.elapsed);
  if (options.subscribe) {
    out += TableRow("to the subscriber", tally.stream_lag, tally.elapsed);
    out += TableRow("  after the answer", tally.stream_lag_after_answer, tally.elapsed);
  }

  out += '\n';
  const auto add_total = [&](std::string_view label, double total) {
    out += fmt::format("{:<18}{:>10.0f}{:>11.0f}\n", label, total, total / seconds);
  };
  add_total("read units", tally.read_units);
  add_total("write units", tally.write_units);
  if (tally.unsent > 0) add_total("unsent", static_cast<double>(tally.unsent));
  add_total("throttled", static_cast<double>(tally.throttled));
  add_total("failed", static_cast<double>(tally.Failed()));
  for (const auto& [name, error] : tally.errors) {
    out += fmt::format("{:>28}  {}\n", error.count, PlainName(name));
  }
  return out;
}

std::string JsonReport(const Options& options, const Workload& workload, const Tally& tally) {
  JsonObject operations;
  for (const auto& [name, latency] : LatencyByKind(workload, tally)) {
    JsonObject operation;
    operation.Add("succeeded", latency.count()).Add("latency_ms", LatencyJson(latency));
    operations.Add(name, operation.Text());
  }
  JsonObject errors;
  for (const auto& [name, error] : tally.errors) errors.Add(PlainName(name), error.count);

  const Histogram latency = tally.Latency();
  JsonObject report;
  report.AddText("target", options.target)
      .AddText("workload", workload.name)
      .AddText("distribution", workload.DistributionName())
      .Add("keys", options.keys)
      .Add("value_bytes", options.value_bytes)
      .Add("eventual", options.eventual)
      .Add("concurrency", options.concurrency)
      .Add("rate", options.rate)
      .Add("seconds", Seconds(tally.elapsed))
      .Add("succeeded", latency.count())
      .Add("throttled", tally.throttled)
      .Add("failed", tally.Failed())
      .Add("unsent", tally.unsent)
      .Add("throughput", fmt::format("{:.1f}", tally.Throughput()))
      .Add("read_units", tally.read_units)
      .Add("write_units", tally.write_units)
      .Add("latency_ms", LatencyJson(latency))
      .Add("operations", operations.Text())
      .Add("errors", errors.Text());
  if (options.subscribe) {
    report.Add("stream_lag_ms", LatencyJson(tally.stream_lag))
        .Add("stream_lag_after_answer_ms", LatencyJson(tally.stream_lag_after_answer));
  }
  return report.Text() + '\n';
}

}  // namespace roundel::bench
