#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>

#include "CLI/CLI.hpp"
#include "plugin/cli/command.h"
#include "plugin/cli/console.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/base/text.h"
#include "xspace/base/version.h"

namespace xplainer::cli {
namespace {

constexpr int kMostThreads = 1024;

constexpr const char* kFooter = R"(A PATH is a capture file, a session folder or a log directory.

Examples:
  xplainer explain logs/
  xplainer tools logs/
  xplainer convert kernel_stats host.xplane.pb --format csv
  xplainer convert all logs/ -o results/

Exit status: 0 done, 1 bad input or I/O, 2 wrong usage, 3 over a limit.)";

class Cli11Arguments final : public Arguments {
 public:
  explicit Cli11Arguments(CLI::App& app) : app_(app) {}

  void Required(const char* name, std::string& value, const char* help) override {
    app_.add_option(name, value, help)->required();
  }
  void Required(const char* name, std::vector<std::string>& values, const char* help) override {
    app_.add_option(name, values, help)->required()->allow_extra_args(false)->expected(1, -1);
  }
  void Optional(const char* name, std::string& value, const char* help) override {
    app_.add_option(name, value, help);
  }
  void Optional(const char* name, std::optional<int64_t>& value, const char* help) override {
    app_.add_option(name, value, help);
  }
  void Optional(const char* name, std::optional<double>& value, const char* help) override {
    app_.add_option(name, value, help);
  }
  void Repeated(const char* name, std::vector<std::string>& values, const char* help) override {
    app_.add_option(name, values, help)->allow_extra_args(false);
  }
  void Choice(const char* name, std::string& value, std::vector<std::string> choices,
              const char* help) override {
    app_.add_option(name, value, help)->check(CLI::IsMember(std::move(choices)));
  }
  void Flag(const char* name, bool& value, const char* help) override {
    app_.add_flag(name, value, help);
  }
  void Footer(const std::string& text) override { app_.footer(text); }

 private:
  CLI::App& app_;
};

void CheckCommandName(std::string_view typed) {
  std::vector<std::string_view> names;
  for (const CommandEntry& entry : Commands()) names.emplace_back(entry.name);
  if (typed.starts_with('-') || std::ranges::count(names, typed) > 0) return;
  throw UsageError("unknown command '" + std::string(typed) + "'" + DidYouMean(typed, names));
}

// `bazel run` starts a program in its runfiles, but the user's paths are relative to where they
// typed it. A program that inherits the variable from another's `bazel run` stays where it is.
void LeaveBazelRunfiles(const std::string& program) {
  const char* const typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code absent;
  if (typed_in != nullptr && std::filesystem::equivalent("..", program + ".runfiles", absent)) {
    std::filesystem::current_path(typed_in);
  }
}

int ParseAndRun(int argc, const char* const* argv) {
  CLI::App app("Reads profiler captures and says where the time goes.", "xplainer");
  app.set_version_flag("--version", "xplainer " + std::string(kVersion));
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(kFooter);
  app.require_subcommand(1);

  int threads = ThreadCount();
  std::vector<std::pair<CLI::App*, std::unique_ptr<Command>>> commands;
  std::ranges::sort(Commands(), {},
                    [](const CommandEntry& entry) { return std::string(entry.name); });
  for (const CommandEntry& entry : Commands()) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.description);
    if (*entry.description == '\0') subcommand->group("");
    Cli11Arguments arguments(*subcommand);
    commands.emplace_back(subcommand, entry.make()).second->Declare(arguments);
    subcommand->add_option("--threads", threads, "Threads to use; the default is one for each CPU")
        ->check(CLI::Range(1, kMostThreads));
  }

  if (argc < 2) {
    std::fputs(app.help().c_str(), stderr);
    return kUsageStatus;
  }
  CheckCommandName(argv[1]);
  LeaveBazelRunfiles(argv[0]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + "; see --help");
  }
  SetThreadCount(threads);
  const auto chosen =
      std::ranges::find_if(commands, [](auto& pair) { return pair.first->parsed(); });
  return chosen->second->Run();
}

}  // namespace

int RunCommandLine(int argc, const char* const* argv) {
  try {
    return ParseAndRun(argc, argv);
  } catch (const Error& error) {
    Say(error.what());
    return error.kind() == Error::Kind::kUsage ? kUsageStatus : kBadInputStatus;
  } catch (const std::bad_alloc&) {
    Say("out of memory");
  } catch (const std::exception& error) {
    Say(error.what());
  }
  return kBadInputStatus;
}

}  // namespace xplainer::cli

int main(int argc, char** argv) {
  // Fast bins put off joining small freed blocks until they have left the cache, which is slower
  // for the many messages of a large summary.
  mallopt(M_MXFAST, 0);
  return xplainer::cli::RunCommandLine(argc, argv);
}
