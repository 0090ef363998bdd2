#include <absl/time/time.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/plain_json.h"
#include "cli/remote.h"

namespace roundel::cli {
namespace {

constexpr std::streamsize kMaxPositionBytes = 1 << 20;

struct WatchFlags {
  std::string table;
  std::string label;
  bool from_oldest = false;
  std::string position_file;
  RemoteFlags remote;
};

// Empty if there is no such file.
absl::StatusOr<std::string> LoadPosition(const std::string& path) {
  std::string position;
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) return position;
  std::ifstream file(path);
  file.width(kMaxPositionBytes);
  if (!(file >> position)) return Invalid("cannot read a position from {}", path);
  return position;
}

// By renaming, so that a kill leaves the old position or the new one.
absl::Status SavePosition(const std::string& path, const std::string& position) {
  const std::string draft = path + ".new";
  std::ofstream file(draft);
  file << position << '\n';
  file.close();
  std::error_code error;
  if (file) std::filesystem::rename(draft, path, error);
  if (file && !error) return absl::OkStatus();
  return absl::DataLossError("cannot save the position in " + path);
}

const char* NameOfEvent(v1::StreamRecord::Event event) {
  if (event == v1::StreamRecord::EVENT_INSERT) return "insert";
  return event == v1::StreamRecord::EVENT_MODIFY ? "modify" : "remove";
}

std::string RecordToJson(const v1::StreamRecord& record) {
  std::string json = fmt::format(R"({{"event":"{}","key":{})", NameOfEvent(record.event()),
                                 ItemToJson(record.key()));
  if (record.has_old_image()) json += R"(,"old":)" + ItemToJson(record.old_image());
  if (record.has_new_image()) json += R"(,"new":)" + ItemToJson(record.new_image());
  if (record.expired()) json += R"(,"expired":true)";
  const absl::Time written = absl::FromUnixMillis(record.written_unix_millis());
  return json + fmt::format(R"(,"time":"{}","id":{}}})",
                            absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", written, absl::UTCTimeZone()),
                            JsonString(record.event_id()));
}

// The position is saved last, so that a crash can repeat records but not lose them.
absl::Status PrintRecords(const v1::SubscribeResponse& response, const std::string& position_file) {
  for (const v1::StreamRecord& record : response.records()) PrintLine(RecordToJson(record));
  RETURN_IF_ERROR(OutputStatus());
  if (position_file.empty()) return absl::OkStatus();
  return SavePosition(position_file, response.position());
}

absl::Status RunWatch(const WatchFlags& flags) {
  v1::SubscribeRequest request;
  request.mutable_stream()->set_table_name(flags.table);
  request.mutable_stream()->set_label(flags.label);
  request.set_from_oldest(flags.from_oldest);
  if (!flags.position_file.empty()) {
    ASSIGN_OR_RETURN(*request.mutable_position(), LoadPosition(flags.position_file));
  }

  bool begun = false;
  absl::Status printed;
  const auto print = [&](const v1::SubscribeResponse& response) {
    printed = PrintRecords(response, flags.position_file);
    if (printed.ok() && !std::exchange(begun, true)) PrintNote("watching " + flags.table);
    return printed.ok();
  };
  RETURN_IF_ERROR(Explain(flags.remote.Connect().Subscribe(request, print)));
  if (printed.ok()) PrintNote("the stream is disabled, and has no more records");
  return printed;
}

}  // namespace

void DeclareWatchCommand(Command& root) {
  Command& command = root.Subcommand("watch", "Print a table's changes as they happen", R"(
  roundel table update music --stream new-and-old
  roundel watch music
  roundel watch music --from-oldest --position-file music.position)");
  WatchFlags& flags = command.Runs(RunWatch);
  command.Flag("TABLE", Text(""), flags.table, "A table with a stream", Command::Required());
  command.Flag("--label", Text("LABEL"), flags.label, "Of an earlier stream (default: the latest)");
  command.Switch("--from-oldest", flags.from_oldest, "Start with the oldest records that are kept");
  command.Flag("--position-file", Path("FILE"), flags.position_file,
               "Resume from this file if it exists, and keep it up to date");
  flags.remote.Declare(command);
}

}  // namespace roundel::cli
