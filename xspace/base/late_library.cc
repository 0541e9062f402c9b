#include "xspace/base/late_library.h"

#include <dlfcn.h>

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace xplainer::inline base {
namespace {

// Not an Error, which would pass for the fault of the file that is being read.
[[noreturn]] void FailToLoad() {
  throw std::runtime_error(absl::StrCat("out of memory, or badly installed: ", dlerror()));
}

}  // namespace

LateLibrary::LateLibrary(const char* file_name)
    : handle_(dlopen(file_name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) FailToLoad();
}

void* LateLibrary::AddressOf(const char* symbol) const {
  void* const address = dlsym(handle_, symbol);
  if (address == nullptr) FailToLoad();
  return address;
}

}  // namespace xplainer::inline base
