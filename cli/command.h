// The command line: a tree of commands, each with its flags and what it runs.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/syntax.h"

namespace roundel::cli {

// A flag is also read from the environment: --data-dir from ROUNDEL_DATA_DIR. The command line
// wins, and of a repeated Flag the last.
class Command {
 public:
  struct Presence {
    bool required = false;
    // What is parsed if the flag is not given. If this is empty, the target is left alone.
    std::string fallback;
  };
  // The words that may follow a command, for shell completion.
  struct Outline {
    std::string name;
    std::vector<std::string> flags;
    std::vector<Outline> subcommands;
  };

  static Presence Required() { return {.required = true}; }
  static Presence Default(std::string text) { return {.fallback = std::move(text)}; }

  // Declares the commands by calling `declare`, runs the one that the arguments name, and returns
  // the exit status: 0, or with one line on standard error 1 for a failure and 2 for bad usage.
  static int Main(int argc, char** argv, void (*declare)(Command& root));

  ~Command();

  // The first line of `help` is the summary in the parent's list. `examples` go below the flags.
  Command& Subcommand(const std::string& name, const std::string& help,
                      const std::string& examples = "");

  // Makes this command call `run`. Returns its argument, for the flags to fill.
  template <typename Flags>
  Flags& Runs(absl::Status (*run)(const Flags&)) {
    auto flags = std::make_shared<Flags>();
    action_ = [run, flags] { return run(*flags); };
    return *flags;
  }

  // A `name` without "--" is a positional argument. `target` is a T or an optional T.
  template <typename T, typename Target>
  void Flag(const std::string& name, Syntax<T> syntax, Target& target, const std::string& help,
            const Presence& presence = Presence{false, ""}) {
    AddFlag(name, syntax.name, help, presence,
            [parse = std::move(syntax.parse), &target](std::string_view text) {
              ASSIGN_OR_RETURN(target, parse(text));
              return absl::OkStatus();
            });
  }

  // A flag, or the last positional argument, that may be given any number of times.
  template <typename T>
  void Repeatable(const std::string& name, Syntax<T> syntax, std::vector<T>& target,
                  const std::string& help) {
    AddRepeatable(name, syntax.name, help,
                  [parse = std::move(syntax.parse), &target](std::string_view text) {
                    ASSIGN_OR_RETURN(target.emplace_back(), parse(text));
                    return absl::OkStatus();
                  });
  }

  // A flag without a value. One whose target starts true is turned off by --no-NAME.
  void Switch(const std::string& name, bool& target, const std::string& help);

  // A switch that stands for other flags' values, which `apply` sets. Where those flags are given
  // too they win, provided that any which are switches are declared after this one.
  void Preset(const std::string& name, const std::string& help, std::function<void()> apply);

  Outline ToOutline() const;

 private:
  struct Parser;
  using Assign = std::function<absl::Status(std::string_view)>;

  explicit Command(std::unique_ptr<Parser> parser);

  void AddFlag(const std::string& name, const std::string& value_name, std::string help,
               const Presence& presence, Assign assign);
  void AddRepeatable(const std::string& name, const std::string& value_name,
                     const std::string& help, Assign assign);
  // The deepest command that the arguments named.
  Command& Chosen();
  absl::Status AssignFlags();

  std::unique_ptr<Parser> parser_;
  std::function<absl::Status()> action_;
};

}  // namespace roundel::cli
