#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace xplainer::cli {

// Declares a command's arguments. It hides CLI11, which compiles slowly, in one source file. Names
// are CLI11's: "-o,--output" is an option, "PATH" is positional.
class Arguments {
 public:
  virtual ~Arguments() = default;

  virtual void Required(const char* name, std::string& value, const char* help) = 0;
  virtual void Required(const char* name, std::vector<std::string>& values, const char* help) = 0;
  virtual void Optional(const char* name, std::string& value, const char* help) = 0;
  virtual void Optional(const char* name, std::optional<int64_t>& value, const char* help) = 0;
  virtual void Optional(const char* name, std::optional<double>& value, const char* help) = 0;
  // May be given several times.
  virtual void Repeated(const char* name, std::vector<std::string>& values, const char* help) = 0;
  // `value` holds the default.
  virtual void Choice(const char* name, std::string& value, std::vector<std::string> choices,
                      const char* help) = 0;
  virtual void Flag(const char* name, bool& value, const char* help) = 0;
  // Shown below the options in the command's help.
  virtual void Footer(const std::string& text) = 0;
};

constexpr int kBadInputStatus = 1;
constexpr int kUsageStatus = 2;
constexpr int kOverLimitStatus = 3;

// Checks of options that several commands have. Each throws a usage error.
void CheckFailAbove(std::optional<double> percent);
void CheckRows(std::optional<int64_t> rows, const std::string& format);

class Command {
 public:
  virtual ~Command() = default;
  virtual void Declare(Arguments& arguments) = 0;
  // Returns the exit status. An Error becomes one line on standard error, and status 1 or 2.
  virtual int Run() = 0;
};

struct CommandEntry {
  const char* name;
  const char* description;  // Empty for a command that is not meant for people.
  std::unique_ptr<Command> (*make)();
};

std::vector<CommandEntry>& Commands();

// Does what `main` does with these arguments, and returns the exit status.
int RunCommandLine(int argc, const char* const* argv);

// A command's file declares one of these at namespace scope.
template <typename T>
struct RegisteredCommand {
  RegisteredCommand(const char* name, const char* description) {
    Commands().push_back({name, description, [] { return std::unique_ptr<Command>(new T); }});
  }
};

}  // namespace xplainer::cli
