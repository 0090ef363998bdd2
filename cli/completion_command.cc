#include <absl/strings/str_join.h>

#include "base/terminal.h"
#include "cli/commands.h"

namespace roundel::cli {
namespace {

// `{}` is where the cases go. Where this offers nothing, as for a value, bash offers file names.
constexpr std::string_view kCompletionScript = R"(# Sets the lists of words for the command $1.
_roundel_words() {{
  case $1 in
{}  esac
}}

_roundel() {{
  local command=roundel commands flags word
  _roundel_words "$command"
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    if [[ -n $word && " $commands " == *" $word "* ]]; then
      command+=" $word"
      _roundel_words "$command"
    fi
  done

  local offered=$commands
  word=${{COMP_WORDS[COMP_CWORD]}}
  [[ $word != -* ]] || offered=$flags
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$word")
}}

complete -o default -F _roundel roundel)";

struct CompletionFlags {
  const Command* root = nullptr;
};

// The arms of a `case` for the command that is called `path`, and for those below it.
std::string CompletionCases(const Command::Outline& command, const std::string& path) {
  std::vector<std::string> subcommands;
  std::string below;
  for (const Command::Outline& subcommand : command.subcommands) {
    subcommands.push_back(subcommand.name);
    below += CompletionCases(subcommand, path + " " + subcommand.name);
  }
  return fmt::format("    '{}') commands='{}' flags='{}' ;;\n{}", path,
                     absl::StrJoin(subcommands, " "), absl::StrJoin(command.flags, " "), below);
}

absl::Status RunCompletion(const CompletionFlags& flags) {
  PrintLine(fmt::format(kCompletionScript, CompletionCases(flags.root->ToOutline(), "roundel")));
  return absl::OkStatus();
}

}  // namespace

void DeclareCompletionCommand(Command& root) {
  Command& command = root.Subcommand("completion", "Print a script for completion in bash", R"(
  source <(roundel completion))");
  command.Runs(RunCompletion).root = &root;
}

}  // namespace roundel::cli
