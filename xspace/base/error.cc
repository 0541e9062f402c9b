#include "xspace/base/error.h"

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace xplainer::inline base {

Error InputError(std::string_view path, std::string_view cause) {
  return {Error::Kind::kInput, absl::StrCat(path, ": ", cause)};
}

Error SystemError(std::string_view path) {
  const int code = errno;
  return {code == ENOENT ? Error::Kind::kNotFound : Error::Kind::kInput,
          absl::StrCat(path, ": ", std::generic_category().message(code))};
}

Error NotFoundError(const std::string& message) { return {Error::Kind::kNotFound, message}; }

Error UsageError(const std::string& message) { return {Error::Kind::kUsage, message}; }

}  // namespace xplainer::inline base
