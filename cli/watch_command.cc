#include <absl/status/status.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/secret_files.h"
#include "net/descriptor.h"
#include "transfer/files.h"
#include "transfer/plain_json.h"
#include "trigger/function.h"

namespace roundel::cli {
namespace {

constexpr std::streamsize kMaxPositionBytes = 1 << 20;

struct WatchFlags {
  std::string table;
  std::string label;
  bool from_oldest = false;
  std::string position_file;
  std::optional<std::string> command;
  Remote remote;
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

// Nothing tells the writer of a pipe which of the lines that were read have been dealt with.
bool OutputIsPipe() {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 &&
         (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
}

// Handlers inherit the descriptor, so the lock lasts for as long as one outlives this process.
absl::StatusOr<net::Descriptor> LockPosition(const std::string& path) {
  net::Descriptor lock(open((path + ".lock").c_str(), O_RDWR | O_CREAT, 0644));
  if (!lock.valid()) return transfer::SystemError("cannot save the position in " + path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    PrintNote(fmt::format("waiting for another watch of {}, or its command, to end", path));
    if (flock(lock.get(), LOCK_EX) != 0) return transfer::SystemError("cannot lock " + path);
  }
  return lock;
}

// The record that a full disk has cut short comes again, and must begin a line of its own.
void EndTornLine() {
  struct stat output{};
  if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISREG(output.st_mode) || output.st_size == 0) return;
  std::ifstream file("/dev/stdout");
  if (file.seekg(-1, std::ios::end) && file.get() != '\n') PrintLine("");
}

const char* NameOfEvent(v1::StreamRecord::Event event) {
  if (event == v1::StreamRecord::EVENT_INSERT) return "insert";
  return event == v1::StreamRecord::EVENT_MODIFY ? "modify" : "remove";
}

std::string RecordToJson(const v1::StreamRecord& record) {
  std::string json = fmt::format(R"({{"event":"{}","key":{})", NameOfEvent(record.event()),
                                 transfer::ItemToJson(record.key()));
  if (record.has_old_image()) json += R"(,"old":)" + transfer::ItemToJson(record.old_image());
  if (record.has_new_image()) json += R"(,"new":)" + transfer::ItemToJson(record.new_image());
  if (record.expired()) json += R"(,"expired":true)";
  const absl::Time written = absl::FromUnixMillis(record.written_unix_millis());
  return json + fmt::format(R"(,"time":"{}","id":{}}})", TimeToText(written, Precision::kMillis),
                            transfer::JsonString(record.event_id()));
}

// Without a `function` it prints them.
absl::Status HandOver(const v1::SubscribeResponse& response, const trigger::Function& function) {
  if (response.records().empty()) return absl::OkStatus();
  if (!function) {
    for (const v1::StreamRecord& record : response.records()) PrintLine(RecordToJson(record));
    return OutputStatus();
  }
  std::string lines;
  for (const v1::StreamRecord& record : response.records()) lines += RecordToJson(record) + '\n';
  return WithContext(function(lines, {}).status, "the records were not taken");
}

// The position is saved last, so that a crash can repeat records but not lose them.
absl::Status TakeRecords(const v1::SubscribeResponse& response, const trigger::Function& function,
                         const WatchFlags& flags) {
  RETURN_IF_ERROR(HandOver(response, function));
  if (flags.position_file.empty()) return absl::OkStatus();
  // A terminal or a pipe has nothing to sync, and says so with EINVAL.
  if (!response.records().empty() && fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL) {
    return absl::DataLossError("cannot sync standard output, so the position was not saved");
  }
  return server::WriteSmallFile(flags.position_file, response.position() + '\n',
                                server::Readers::kEveryone);
}

absl::Status RunWatch(const WatchFlags& flags) {
  trigger::Function function;
  if (flags.command) {
    ASSIGN_OR_RETURN(function,
                     trigger::FunctionOfCommand(*flags.command, trigger::CommandOutput::kPassedOn));
  }
  if (!flags.position_file.empty() && !flags.command && OutputIsPipe()) {
    return Invalid(
        "with --position-file, a pipe would lose records if its reader died; give the reader as "
        "--exec COMMAND, or send the output to a file");
  }
  v1::SubscribeRequest request;
  request.mutable_stream()->set_table_name(flags.table);
  request.mutable_stream()->set_label(flags.label);
  request.set_from_oldest(flags.from_oldest);
  std::optional<net::Descriptor> lock;
  if (!flags.position_file.empty()) {
    ASSIGN_OR_RETURN(net::Descriptor locked, LockPosition(flags.position_file));
    lock.emplace(std::move(locked));
    EndTornLine();
    ASSIGN_OR_RETURN(*request.mutable_position(), LoadPosition(flags.position_file));
  }

  bool begun = false;
  absl::Status taken;
  const auto take = [&](const v1::SubscribeResponse& response) {
    taken = TakeRecords(response, function, flags);
    if (taken.ok() && !std::exchange(begun, true)) PrintNote("watching " + flags.table);
    return taken.ok();
  };
  RETURN_IF_ERROR(Explain(flags.remote.Connect().Subscribe(request, take)));
  if (taken.ok()) PrintNote("the stream is disabled, and has no more records");
  return taken;
}

}  // namespace

void DeclareWatchCommand(Command& root) {
  Command& command = root.Subcommand("watch", "Print a table's changes as they happen", R"(
  roundel table update music --stream new-and-old
  roundel watch music
  roundel watch music --from-oldest --position-file music.position --exec ./handle-changes)");
  WatchFlags& flags = command.Runs(RunWatch);
  command.Flag("TABLE", Text(""), flags.table, "A table with a stream", Command::Required());
  command.Flag("--label", Text("LABEL"), flags.label, "Of an earlier stream (default: the latest)");
  command.Switch("--from-oldest", flags.from_oldest, "Start with the oldest records that are kept");
  command.Flag("--position-file", Path("FILE"), flags.position_file,
               "Resume from this file if it exists, and keep it up to date");
  command.Flag("--exec", Text("COMMAND"), flags.command,
               "Give each batch to this shell command's standard input; stop if it fails");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
