#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"

namespace xplainer::session {

// The distinct losses that a session and those made from it have met. Safe for many threads.
class LossLog {
 public:
  template <typename Losses>
  void Add(const Losses& losses) {
    const std::scoped_lock lock(mutex_);
    losses_.insert(losses.begin(), losses.end());
  }

  std::vector<std::string> All() const {
    const std::scoped_lock lock(mutex_);
    return {losses_.begin(), losses_.end()};
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> losses_;
};

inline Error NoReadableHost(std::string_view first_loss) {
  return {Error::Kind::kInput, absl::StrCat("no host could be read; ", first_loss)};
}

}  // namespace xplainer::session
