#include "plugin/server/answer_cache.h"

#include <algorithm>
#include <exception>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/emit/gzip_sink.h"
#include "xspace/base/buffer.h"
#include "xspace/base/error.h"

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

class BoundedSink final : public Sink {
 public:
  struct Overflow : std::exception {};

  explicit BoundedSink(size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  void Write(std::string_view bytes) override {
    if (size_ + bytes.size() > limit_bytes_) throw Overflow();
    buffer_.GrowTo(size_ + bytes.size());
    std::ranges::copy(bytes, buffer_.data() + size_);
    size_ += bytes.size();
  }

  SharedBytes Take() && {
    buffer_.Resize(size_);
    const auto owner = std::make_shared<const Buffer<char>>(std::move(buffer_));
    return {owner, {owner->data(), size_}};
  }

 private:
  const size_t limit_bytes_;
  Buffer<char> buffer_;
  size_t size_ = 0;
};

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
  const bool is_csv = question.output.format == OutputFormat::kCsv;
  HttpReply reply = {.content_type = is_csv ? "text/csv" : answer->content_type,
                     .is_gzipped = question.gzip};
  reply.AddNotes(answer->notes);
  auto write = [answer, output = question.output, gzip = question.gzip](Sink& sink) {
    WriteEncoded(*answer, output, gzip, sink);
  };
  // Writing to memory first lets a failure still get its status.
  try {
    BoundedSink sink(longest_kept_bytes_);
    write(sink);
    reply.body = std::move(sink).Take();
  } catch (const BoundedSink::Overflow&) {
    reply.stream = std::move(write);
  }
  return reply;
}

}  // namespace xplainer
