#include "xspace/base/sink.h"

#include <unistd.h>

#include <cerrno>

#include "xspace/base/error.h"

namespace xplainer::inline base {

void DescriptorSink::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw SystemError(name_);
    if (count > 0) bytes.remove_prefix(count);
  }
}

}  // namespace xplainer::inline base
