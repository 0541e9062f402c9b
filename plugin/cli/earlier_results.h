#pragma once

#include <set>
#include <string>
#include <string_view>

#include "convert/session/session.h"

namespace xplainer::cli {

// What an earlier `convert all` left in a folder, and would pass for results of this one.
class EarlierResults {
 public:
  // `suffix` is that of the format being written, such as ".json".
  EarlierResults(const std::string& folder, std::string_view suffix,
                 const session::Session& inputs);

  // What to stamp a new result with, so that a later call knows it.
  std::string RemarkFor(const std::string& path) const;
  // Call it when a new result has been written.
  void Keep(const std::string& path);
  // Removes the others.
  void Remove() const;

 private:
  std::string suffix_;
  std::string inputs_hash_;
  std::set<std::string> paths_;
};

}  // namespace xplainer::cli
