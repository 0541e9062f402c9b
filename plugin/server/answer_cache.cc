#include "plugin/server/answer_cache.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/emit/gzip_sink.h"
#include "xspace/base/error.h"
#include "xspace/base/memory_sink.h"

namespace xplainer {
namespace {

// Shares of the budget, in sixteenths.
constexpr size_t kCaptureShare = 12;
constexpr size_t kSummaryShare = 1;
constexpr size_t kReplyShare = 3;

constexpr size_t kAlwaysKeptBytes = 64 << 10;
constexpr size_t kNeverKeptBytes = 128 << 20;
constexpr int kAnswersAtOnce = 6;
constexpr int kAttempts = 3;

size_t ShareOf(size_t budget_bytes, size_t sixteenths) { return budget_bytes / 16 * sixteenths; }

std::vector<std::string> Identities(const Question& question) {
  std::vector<std::string> identities;
  for (const std::vector<CaptureFile>& files : question.sessions) {
    std::string& identity = identities.emplace_back();
    for (const CaptureFile& file : files) absl::StrAppend(&identity, FileIdentity(file), "\n");
  }
  return identities;
}

void WriteEncoded(const Answer& answer, const OutputChoice& output, bool gzip, Sink& sink) {
  if (!gzip) return WriteAnswer(answer, output, sink);
  GzipSink compressor(sink);
  WriteAnswer(answer, output, compressor);
  compressor.Finish();
}

}  // namespace

AnswerCache::AnswerCache(size_t budget_bytes)
    : longest_kept_bytes_(
          std::clamp(ShareOf(budget_bytes, kReplyShare) / 2, kAlwaysKeptBytes, kNeverKeptBytes)),
      captures_(std::make_shared<CaptureCache>(ShareOf(budget_bytes, kCaptureShare))),
      sessions_(ShareOf(budget_bytes, kSummaryShare)),
      replies_(ShareOf(budget_bytes, kReplyShare)),
      turns_(kAnswersAtOnce) {}

HttpReply AnswerCache::Reply(const Question& question) {
  const std::string form =
      absl::StrCat(static_cast<int>(question.output.format), " ",
                   question.output.table.value_or(SIZE_MAX), question.gzip ? " gzip" : "");
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<std::string> identities = Identities(question);
    const std::string key =
        absl::StrCat(absl::StrJoin(identities, "\n"), "\n", form, "\n", question.key);
    // Whatever came of a file that changed while it was read, success or failure, is void.
    try {
      HttpReply reply = Remembered(question, identities, key);
      if (Identities(question) == identities) return reply;
    } catch (const Error&) {
      if (Identities(question) == identities) throw;
    }
    replies_.Erase(key);
    for (const std::string& identity : identities) sessions_.Erase(identity);
  }
  throw InputError(question.sessions[0][0].path,
                   "this run's files keep changing; ask again once they are written");
}

HttpReply AnswerCache::Remembered(const Question& question, std::span<const std::string> identities,
                                  const std::string& key) {
  const auto entry = replies_.Get(key, [] { return std::make_shared<Lazy<HttpReply>>(); });
  const absl::Cleanup account = [&] {
    // A reply that streams holds on to its capture.
    const HttpReply* reply = entry->IfMade();
    if (reply != nullptr && !reply->stream) return replies_.Weigh(key, reply->body.bytes.size());
    replies_.Erase(key);
  };
  return entry->Get([&] { return std::make_unique<HttpReply>(Compute(question, identities)); });
}

HttpReply AnswerCache::Compute(const Question& question, std::span<const std::string> identities) {
  std::vector<Session> sessions;
  sessions.reserve(identities.size());
  for (size_t i = 0; i < identities.size(); ++i) {
    sessions.push_back(*sessions_.Get(
        identities[i], [&] { return std::make_shared<Session>(question.sessions[i], captures_); }));
  }
  turns_.acquire();
  const absl::Cleanup account = [&] {
    turns_.release();
    for (size_t i = 0; i < sessions.size(); ++i) {
      sessions_.Weigh(identities[i], sessions[i].MemoryBytes());
    }
    captures_->Trim();
  };

  const auto answer = std::make_shared<const Answer>(question.answer(sessions));
  HttpReply reply = {.content_type = std::string(ContentTypeOf(*answer, question.output.format)),
                     .is_gzipped = question.gzip};
  reply.AddNotes(answer->notes);
  auto write = [answer, output = question.output, gzip = question.gzip](Sink& sink) {
    WriteEncoded(*answer, output, gzip, sink);
  };
  // Writing to memory first lets a failure still get its status.
  try {
    MemorySink sink(longest_kept_bytes_);
    write(sink);
    const auto bytes = std::make_shared<const Buffer<char>>(std::move(sink).Take());
    reply.body = {bytes, {bytes->data(), bytes->size()}};
  } catch (const MemorySink::Overflow&) {
    reply.stream = std::move(write);
  }
  return reply;
}

}  // namespace xplainer
