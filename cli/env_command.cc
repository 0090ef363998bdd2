#include <absl/strings/str_replace.h>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/secret_files.h"

namespace roundel::cli {
namespace {

struct EnvFlags {
  std::string endpoint;
  client::Security security;
};

std::string ShellWord(const std::string& text) {
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

void PrintExport(std::string_view name, const std::string& value) {
  PrintLine(fmt::format("export {}={}", name, ShellWord(value)));
}

absl::Status RunEnv(const EnvFlags& flags) {
  const client::Security& security = flags.security;
  if (security.access_key.empty() || security.secret_key.empty()) {
    return Invalid("give --key-file, or --access-key and --secret-key");
  }
  const bool tls = !security.authority.empty();
  PrintExport("AWS_ENDPOINT_URL", (tls ? "https://" : "http://") + flags.endpoint);
  PrintExport("AWS_ACCESS_KEY_ID", security.access_key);
  PrintExport("AWS_SECRET_ACCESS_KEY", security.secret_key);
  PrintExport("AWS_REGION", "us-east-1");
  PrintExport("AWS_DEFAULT_REGION", "us-east-1");
  if (tls) {
    // The shell gets a copy, because it may be outside the container that has the file.
    PrintLine(R"sh(export AWS_CA_BUNDLE="$(mktemp)")sh");
    PrintLine(fmt::format(R"(printf %s {} >>"$AWS_CA_BUNDLE")", ShellWord(security.authority)));
  }
  return absl::OkStatus();
}

}  // namespace

void DeclareEnvCommand(Command& root) {
  Command& command =
      root.Subcommand("env", "Print an endpoint, key and CA as variables for the AWS CLI", R"sh(
  eval "$(roundel env --key-file admin.key --ca certs/ca.pem)")sh");
  EnvFlags& flags = command.Runs(RunEnv);
  command.Flag("--http-endpoint", Address(), flags.endpoint,
               "Where clients reach a router's --http", Command::Default("127.0.0.1:8000"));
  DeclareSecurity(command, flags.security);
}

}  // namespace roundel::cli
