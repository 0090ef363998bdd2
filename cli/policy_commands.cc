#include "cli/policy_commands.h"

#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "server/small_file.h"

namespace roundel::cli {
namespace {

struct PolicyFlags {
  void Declare(Command& command) {
    command.Flag("TABLE", Text("TABLE"), table, "The table's name", Command::Required());
    command.Switch("--stream", stream, "The policy of the table's latest stream");
    DeclareRemote(command, remote);
  }

  template <typename Request>
  Request ToRequest() const {
    Request request;
    request.mutable_resource()->set_table_name(table);
    if (stream) request.mutable_resource()->set_stream_label("");
    return request;
  }

  std::string table;
  bool stream = false;
  std::string document;
  bool lock_out = false;
  Remote remote;
};

absl::Status RunPutPolicy(const PolicyFlags& flags) {
  auto request = flags.ToRequest<v1::PutResourcePolicyRequest>();
  request.set_policy(flags.document);
  request.set_confirm_remove_self_resource_access(flags.lock_out);
  ASSIGN_OR_RETURN(const v1::PutResourcePolicyResponse put,
                   Explain(flags.remote.Connect().PutResourcePolicy(std::move(request))));
  PrintLine(fmt::format("The policy has revision {}", put.revision_id()));
  return absl::OkStatus();
}

absl::Status RunGetPolicy(const PolicyFlags& flags) {
  ASSIGN_OR_RETURN(const v1::GetResourcePolicyResponse got,
                   Explain(flags.remote.Connect().GetResourcePolicy(
                       flags.ToRequest<v1::GetResourcePolicyRequest>())));
  PrintPolicy(got.policy());
  return absl::OkStatus();
}

absl::Status RunDeletePolicy(const PolicyFlags& flags) {
  ASSIGN_OR_RETURN(const v1::DeleteResourcePolicyResponse deleted,
                   Explain(flags.remote.Connect().DeleteResourcePolicy(
                       flags.ToRequest<v1::DeleteResourcePolicyRequest>())));
  PrintLine(deleted.revision_id().empty() ? "There was no policy" : "Deleted the policy");
  return absl::OkStatus();
}

}  // namespace

Syntax<std::string> PolicyFile(policy::Holder holder) {
  return ReadFrom<std::string>(
      Path("FILE"), [holder](const std::string& path) -> absl::StatusOr<std::string> {
        ASSIGN_OR_RETURN(std::string document, server::ReadSmallFile(path));
        // Editors on Windows add a byte order mark.
        if (document.starts_with("\xef\xbb\xbf")) document.erase(0, 3);
        RETURN_IF_ERROR(policy::Policy::Parse(document, holder).status());
        return document;
      });
}

void PrintPolicy(std::string_view document) {
  PrintLine(document.substr(0, document.find_last_not_of("\r\n") + 1));
}

void DeclarePolicyCommands(Command& root) {
  Command& parent =
      root.Subcommand("policy", "Put, get and delete the policy of a table or a stream");

  Command& put = parent.Subcommand("put", "Replace the policy with an IAM policy document", R"(
  roundel policy put orders orders-policy.json)");
  PolicyFlags& flags = put.Runs(RunPutPolicy);
  flags.Declare(put);
  put.Flag("FILE", PolicyFile(policy::Holder::kResource), flags.document, "The document",
           Command::Required());
  put.Switch("--confirm-remove-self-resource-access", flags.lock_out,
             "Even if it would keep you from putting another");

  Command& get = parent.Subcommand("get", "Print the policy");
  get.Runs(RunGetPolicy).Declare(get);
  Command& erase = parent.Subcommand("delete", "Remove the policy");
  erase.Runs(RunDeletePolicy).Declare(erase);
}

}  // namespace roundel::cli
