#pragma once

#include <string>
#include <vector>

#include "convert/session/recording.h"

namespace xplainer::session {

// A file that is not read, since another holds the same recording.
struct Copy {
  std::string path;
  std::string kept_path;

  std::string Note() const;
};

// Keeps the best form of each recording, in the order given. Copies are told by file name or stated
// rank, summaries by their hosts. If the best form is unreadable, another stands in with a loss.
// Returns the copies that the user may not expect to be there.
std::vector<Copy> DropCopies(const imports::FileTree& tree, std::vector<Recording>& recordings);

}  // namespace xplainer::session
