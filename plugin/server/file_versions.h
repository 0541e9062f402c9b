#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "xspace/import/import.h"

namespace xplainer::server {

// The files of each session that a question is about; none is empty.
using SessionFiles = std::vector<std::vector<imports::CaptureFile>>;

// A question's files as they were at one moment.
struct FileVersions {
  SessionFiles sessions;
  std::vector<std::string> identities;  // One for each session.

  // Nothing if a file has gone since it was listed.
  static std::optional<FileVersions> Of(SessionFiles sessions);

  bool AreCurrent() const;
  // Of all sessions together.
  std::string Identity() const;
  size_t ExpectedBytes() const;
};

}  // namespace xplainer::server
