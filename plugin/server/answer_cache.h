#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <semaphore>
#include <span>
#include <string>
#include <vector>

#include "convert/session/session.h"
#include "convert/tools/registry/answer.h"
#include "plugin/server/http.h"
#include "plugin/server/lru_cache.h"
#include "xspace/base/lazy.h"

namespace xplainer {

struct Question {
  // The files of each session that `answer` is given; none is empty.
  std::vector<std::vector<CaptureFile>> sessions;
  // Everything else that the answer depends on.
  std::string key;
  std::function<Answer(std::span<const Session>)> answer;
  OutputChoice output;
  bool gzip = false;
};

// All that the server remembers: decoded captures, their summaries and finished replies, within one
// budget. Everything is keyed by the files' identities, so a changed file never gets an old answer.
// Concurrent requests share the work.
class AnswerCache {
 public:
  explicit AnswerCache(size_t budget_bytes);

  // An answer that is too large to keep streams instead. Throws what `question.answer` throws.
  HttpReply Reply(const Question& question);

 private:
  HttpReply Compute(const Question& question, std::span<const std::string> identities);
  HttpReply Remembered(const Question& question, std::span<const std::string> identities,
                       const std::string& key);

  const size_t longest_kept_bytes_;
  std::shared_ptr<CaptureCache> captures_;
  LruCache<Session> sessions_;
  LruCache<Lazy<HttpReply>> replies_;
  // Bounds the memory of work in progress.
  std::counting_semaphore<> turns_;
};

}  // namespace xplainer
