#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "convert/session/list_hosts.h"
#include "convert/session/session.h"
#include "convert/tools/registry/answer.h"
#include "plugin/server/file_versions.h"
#include "plugin/server/http.h"
#include "plugin/server/lru_cache.h"
#include "plugin/server/turns.h"
#include "xspace/base/lazy.h"

namespace xplainer::server {

struct Question {
  // Lists the sessions that `answer` is given. It is called again if their files change.
  std::function<SessionFiles()> list_files;
  // Everything else that the answer depends on.
  std::string key;
  std::function<tools::Answer(std::span<const session::Session>)> answer;
  tools::OutputChoice output;
  bool gzip = false;
};

// All that the server remembers: decoded captures, their summaries and finished replies, within one
// budget. Everything is keyed by the files' identities, so a changed file never gets an old answer.
// Concurrent requests share the work.
class AnswerCache {
 public:
  explicit AnswerCache(size_t budget_bytes);

  // An answer that is too large to keep streams instead, and must not outlive the cache.
  // Throws what the question's functions throw.
  HttpReply Reply(const Question& question);

  // With one for each host of a file that holds several.
  std::vector<imports::CaptureFile> HostsOf(std::span<const imports::CaptureFile> files) const {
    return session::ListHosts(files, *captures_).files;
  }

 private:
  class Work;

  // Nothing if the files changed meanwhile.
  std::optional<HttpReply> TryReply(const Question& question, const FileVersions& files);
  HttpReply Remembered(const Question& question, const FileVersions& files);
  HttpReply Compute(const Question& question, const FileVersions& files);

  const size_t budget_bytes_;
  const size_t longest_kept_bytes_;
  std::shared_ptr<session::CaptureCache> captures_;
  LruCache<session::Session> sessions_;
  LruCache<Lazy<HttpReply>> replies_;
  Turns turns_;
};

}  // namespace xplainer::server
