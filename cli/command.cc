#include "cli/command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "base/check.h"
#include "base/terminal.h"
#include "cluster/level.h"

namespace roundel::cli {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;

std::string VariableFor(const std::string& flag) {
  std::string variable = "ROUNDEL_" + absl::AsciiStrToUpper(flag.substr(2));
  std::ranges::replace(variable, '-', '_');
  return variable;
}

std::string FullName(const CLI::App& app) {
  return app.get_parent() ? FullName(*app.get_parent()) + " " + app.get_name() : app.get_name();
}

// "  NAME    HELP", with the help on a line of its own after a long name.
std::string HelpRow(const std::string& name, size_t width, std::string_view help) {
  const std::string new_line = '\n' + std::string(2 + width, ' ');
  return fmt::format("  {:<{}}{}{}\n", name, width, name.size() < width ? "" : new_line,
                     absl::StrReplaceAll(std::string(help), {{"\n", new_line}}));
}

// CLI11's own layout differs between its releases, and the newer ones reflow the examples.
std::string HelpOf(const CLI::App* app, const std::string& /*name*/, CLI::AppFormatMode /*mode*/) {
  constexpr size_t kFlagWidth = 28;
  constexpr size_t kCommandWidth = 14;
  std::string usage = FullName(*app) + " [OPTIONS]";
  std::string positionals;
  std::string options;
  for (const CLI::Option* option : app->get_options()) {
    if (option->get_positional()) {
      const std::string name = option->get_name(true);
      const char* more = option->get_allow_extra_args() ? "..." : "";
      usage += fmt::format(fmt::runtime(option->get_required() ? " {}{}" : " [{}{}]"), name, more);
      positionals += HelpRow(name, kFlagWidth, option->get_description());
    } else {
      std::string name = absl::StrReplaceAll(option->get_name(false, true), {{"{false}", ""}});
      if (!option->get_type_name().empty()) name += " " + option->get_type_name();
      options += HelpRow(name, kFlagWidth, option->get_description());
    }
  }
  std::string commands;
  for (const CLI::App* command : app->get_subcommands({})) {
    const std::string help = command->get_description();
    commands += HelpRow(command->get_name(), kCommandWidth, help.substr(0, help.find('\n')));
  }
  const auto section = [](std::string_view title, const std::string& rows) {
    return rows.empty() ? "" : fmt::format("{}:\n{}\n", title, rows);
  };
  return fmt::format("{}\n\nUsage: {}{}\n\n{}{}{}{}\n", app->get_description(), usage,
                     commands.empty() ? "" : " [SUBCOMMAND]", section("Positionals", positionals),
                     section("Options", options), section("Commands", commands), app->get_footer());
}

}  // namespace

struct Command::Parser {
  struct Flag {
    CLI::Option* option;
    Assign assign;
  };

  CLI::App& app;
  std::vector<Flag> flags;
  std::vector<std::unique_ptr<Command>> subcommands;
};

Command::Command(std::unique_ptr<Parser> parser) : parser_(std::move(parser)) {}
Command::~Command() = default;

Command& Command::Subcommand(const std::string& name, const std::string& help,
                             const std::string& examples) {
  CLI::App& app = *parser_->app.add_subcommand(name, help);
  if (!examples.empty()) app.footer("Examples:" + examples + "\n\n" + app.get_footer());
  // CLI11 would also read, and trip over, the variables of commands that were not chosen.
  app.preparse_callback([&app](size_t /*arguments_left*/) {
    for (CLI::Option* option : app.get_options()) {
      if (option->nonpositional() && option != app.get_help_ptr()) {
        option->envname(VariableFor(option->get_name()));
      }
    }
    // A command that has others below it needs its own flags only if it is the one that runs.
    for (CLI::Option* option : app.get_parent()->get_options()) option->required(false);
  });
  return *parser_->subcommands.emplace_back(new Command(std::make_unique<Parser>(app)));
}

void Command::AddFlag(const std::string& name, const std::string& value_name, std::string help,
                      const Presence& presence, Assign assign) {
  const bool positional = !name.starts_with("--");
  if (presence.required && !positional) help += " (required)";
  if (!presence.fallback.empty()) {
    help += fmt::format(" (default: {})", presence.fallback);
    CHECK(assign(presence.fallback).ok(), "a flag's default is malformed");
  }
  CLI::Option* option = parser_->app.add_option(name, CLI::callback_t(), help)
                            ->type_name(value_name)
                            ->required(presence.required)
                            ->take_last();
  parser_->flags.push_back({option, std::move(assign)});
}

void Command::AddRepeatable(const std::string& name, const std::string& value_name,
                            const std::string& help, Assign assign) {
  AddFlag(name, value_name, help, {}, std::move(assign));
  CLI::Option& option = *parser_->flags.back().option->take_all();
  if (option.get_positional()) option.allow_extra_args();
}

void Command::Switch(const std::string& name, bool& target, const std::string& help) {
  const std::string negation = target ? ",!--no-" + name.substr(2) : "";
  parser_->app.add_flag(name + negation, target, help);
}

void Command::Preset(const std::string& name, const std::string& help,
                     std::function<void()> apply) {
  parser_->app.add_flag_callback(name, std::move(apply), help);
}

Command::Outline Command::ToOutline() const {
  Outline outline{.name = parser_->app.get_name()};
  for (const CLI::Option* option : parser_->app.get_options()) {
    for (const std::string& name : option->get_lnames()) outline.flags.push_back("--" + name);
  }
  for (const auto& subcommand : parser_->subcommands) {
    outline.subcommands.push_back(subcommand->ToOutline());
  }
  return outline;
}

Command& Command::Chosen() {
  for (const auto& subcommand : parser_->subcommands) {
    if (subcommand->parser_->app.parsed()) return subcommand->Chosen();
  }
  return *this;
}

// Variables come first, so that the command line wins even where two flags set one thing.
absl::Status Command::AssignFlags() {
  for (const bool variables : {true, false}) {
    for (const auto& [option, assign] : parser_->flags) {
      if (option->empty()) continue;
      const char* variable = std::getenv(option->get_envname().c_str());
      // Not reduced_results(), in which newer releases put a mark of their own after "{}".
      const bool all = option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
      const std::span<const std::string> texts = option->results();
      for (const std::string& text : all ? texts : texts.last(1)) {
        if (variables != (variable != nullptr && text == variable)) continue;
        RETURN_IF_ERROR(
            WithContext(assign(text), variables ? option->get_envname() : option->get_name()));
      }
    }
  }
  return absl::OkStatus();
}

int Command::Main(int argc, char** argv, void (*declare)(Command&)) {
  CLI::App app("Roundel is a replicated database with DynamoDB's data model.", "roundel");
  app.formatter_fn(HelpOf);
  app.require_subcommand(0, 1);
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", "roundel " + cluster::ThisRelease(), "Print the version");
  app.footer("Every flag can also be a variable: --data-dir is ROUNDEL_DATA_DIR.");
  Command root(std::make_unique<Parser>(app));
  declare(root);

  const auto misused = [&root](std::string_view how) {
    PrintNote(fmt::format("{}; see `{} --help`", how, FullName(root.Chosen().parser_->app)));
    return kUsageStatus;
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return misused(error.what());
  }

  Command& command = root.Chosen();
  if (!command.action_) {
    fmt::print(stderr, "{}", app.help());
    return kUsageStatus;
  }
  absl::Status status = command.AssignFlags();
  if (!status.ok()) return misused(MessageOf(status));
  status = command.action_();
  status.Update(OutputStatus());
  if (status.ok()) return EXIT_SUCCESS;
  PrintNote(MessageOf(status));
  return kFailureStatus;
}

}  // namespace roundel::cli
