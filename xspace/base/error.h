#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace xplainer::inline base {

// The one exception type. Its message is a single line for the user.
class Error : public std::runtime_error {
 public:
  enum class Kind : char {
    kInput,     // A file is unreadable, damaged or unwritable: exit 1, HTTP 500.
    kNotFound,  // A file, run, host or module does not exist: exit 1, HTTP 404.
    kUsage,     // A wrong argument or parameter: exit 2, HTTP 400.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// "PATH: CAUSE".
Error InputError(std::string_view path, std::string_view cause);
// "PATH: " and the text of `errno`.
Error SystemError(std::string_view path);
Error NotFoundError(const std::string& message);
Error UsageError(const std::string& message);

}  // namespace xplainer::inline base
