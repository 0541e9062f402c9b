#include "plugin/server/file_versions.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/session/capture_cache.h"
#include "xspace/base/error.h"

namespace xplainer::server {
namespace {

std::optional<std::vector<std::string>> Identities(const SessionFiles& sessions) {
  std::vector<std::string> identities;
  try {
    for (const std::vector<imports::CaptureFile>& files : sessions) {
      std::string& identity = identities.emplace_back();
      for (const imports::CaptureFile& file : files)
        absl::StrAppend(&identity, session::FileIdentity(file), "\n");
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kNotFound) throw;
    return std::nullopt;
  }
  return identities;
}

}  // namespace

std::optional<FileVersions> FileVersions::Of(SessionFiles sessions) {
  std::optional<std::vector<std::string>> identities = Identities(sessions);
  if (!identities) return std::nullopt;
  return FileVersions{std::move(sessions), *std::move(identities)};
}

bool FileVersions::AreCurrent() const { return Identities(sessions) == identities; }

std::string FileVersions::Identity() const { return absl::StrJoin(identities, "\n"); }

size_t FileVersions::ExpectedBytes() const {
  size_t total = 0;
  for (const std::vector<imports::CaptureFile>& files : sessions) {
    for (const imports::CaptureFile& file : files) total += xplainer::session::ExpectedBytes(file);
  }
  return total;
}

}  // namespace xplainer::server
